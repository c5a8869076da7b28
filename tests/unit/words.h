/* Command lines from text. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/list.h"

/* Splits at spaces. The caller clears the list. */
static inline struct hg_strings words_of(const char *line)
{
    struct hg_strings words = {0};
    char *copy = strdup(line), *rest = copy;
    for (const char *word; (word = strsep(&rest, " "));)
        if (*word)
            hg_strings_add(&words, word);
    free(copy);
    return words;
}
