/* Large, page-aligned zeroed memory whose pages exist only once touched, on the node that touches them. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

#include "base/error.h"

static inline void *hg_zeroed(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return hg_need(memory == MAP_FAILED ? NULL : memory);
}

/* Frees memory from hg_zeroed, given the same size. */
static inline void hg_release_zeroed(void *memory, size_t size)
{
    munmap(memory, size);
}
