/* Strings in fresh memory, and lists that own them. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

struct hg_strings {
    char **items; /* followed by NULL */
    size_t count;
};

/* These format like printf and vprintf, into memory that the caller frees. */
char *hg_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *hg_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* Appends a copy. */
void hg_strings_add(struct hg_strings *list, const char *text);

/* Appends text that is already in fresh memory. */
void hg_strings_take(struct hg_strings *list, char *text);

/* Returns whether the list contains this text. */
bool hg_strings_hold(const struct hg_strings *list, const char *text);

/* Returns whether both lists have the same texts in the same order. */
bool hg_strings_equal(const struct hg_strings *a, const struct hg_strings *b);

/* Frees the items and leaves an empty list. */
void hg_strings_clear(struct hg_strings *list);
