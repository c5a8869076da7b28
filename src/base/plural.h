/* Nouns that follow a number. */
#pragma once

#include <stdint.h>

/* Returns the ending of a regular noun, as in "%d frame%s". */
static inline const char *hg_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
