/* Arrays that grow at the end. */
#pragma once

#include <stdlib.h>

#include "base/error.h"

/* Returns the array with room for one more item. It doubles whenever count is a power of two. */
static inline void *hg_grow(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : hg_need(reallocarray(items, count ? 2 * count : 1, size));
}
