/* One message for the user, with the exit status that goes with it. */
#pragma once

enum hg_status { HG_DONE = 0, HG_FAILED = 1, HG_BAD_USAGE = 2 };

struct hg_error {
    enum hg_status status;
    char text[1024]; /* "WHERE: CAUSE; CURE", without a final newline */
};

void hg_error_set(struct hg_error *error, enum hg_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Both fill in the error and yield -1: hg_fail for what went wrong, hg_refuse for what the user got wrong. */
#define hg_fail(error, ...) (hg_error_set(error, HG_FAILED, __VA_ARGS__), -1)
#define hg_refuse(error, ...) (hg_error_set(error, HG_BAD_USAGE, __VA_ARGS__), -1)

/* Puts "WHERE: " before the text, and returns -1. */
int hg_error_locate(struct hg_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints the text after the program's name, and returns the exit status. */
int hg_error_report(const struct hg_error *error);

/* Passes a fresh small allocation through, and ends the program if there was no memory for it. */
void *hg_need(void *allocation) __attribute__((returns_nonnull));
