/* Large, page-aligned zeroed memory whose pages exist only once touched, on the node that touches them. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

#define HG_HUGEPAGE ((size_t)2 << 20)

static inline void *hg_zeroed(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return hg_need(memory == MAP_FAILED ? NULL : memory);
}

/*
 * The same for a table that is read at random, in transparent hugepages where the kernel has them. Returns
 * NULL if the process may not have that much address space.
 */
static inline void *hg_zeroed_table(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

/* Asks for the pages of a part of such memory now, so that using it later causes no fault. */
static inline void hg_populate(const void *start, size_t size)
{
    size_t into_page = (size_t)start % (size_t)getpagesize();
    madvise((char *)start - into_page, size + into_page, MADV_POPULATE_WRITE);
}

/* Frees memory from hg_zeroed or hg_zeroed_table, given the same size. */
static inline void hg_release_zeroed(void *memory, size_t size)
{
    munmap(memory, size);
}
