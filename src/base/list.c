#include "base/list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

char *hg_vformat(const char *format, va_list arguments)
{
    char *text;
    return hg_need(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *hg_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = hg_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void hg_strings_take(struct hg_strings *list, char *text)
{
    list->items = hg_need(reallocarray(list->items, list->count + 2, sizeof(char *)));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void hg_strings_add(struct hg_strings *list, const char *text)
{
    hg_strings_take(list, hg_need(strdup(text)));
}

bool hg_strings_hold(const struct hg_strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

bool hg_strings_equal(const struct hg_strings *a, const struct hg_strings *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return true;
}

void hg_strings_clear(struct hg_strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct hg_strings){0};
}
