#include "secondary/quoting.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/list.h"

char *hg_shell_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@";
    if (*text && !text[strspn(text, plain)])
        return hg_format("%s", text);
    char *word = hg_need(calloc(strlen(text) + 1, 4)), *end = stpcpy(word, "'");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return word;
}

void hg_write_word(FILE *out, const char *before, const char *text)
{
    char *word = hg_shell_word(text);
    fprintf(out, "%s%s", before, word);
    free(word);
}

void hg_write_comment(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = hg_vformat(format, arguments), *rest = text;
    va_end(arguments);
    while (rest)
        fprintf(out, "# %s\n", strsep(&rest, "\r\n"));
    free(text);
}
