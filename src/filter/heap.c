#include "filter/heap.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_eal_memconfig.h>
#include <rte_malloc.h>
#include <rte_memory.h>

#include "base/memory.h"

#define HEAP_NAME "hg.rules"
/* More than DPDK's header and alignment add to an allocation. */
#define OVERHEAD 4096

static int heap_socket = -1;

/*
 * DPDK lists the pages where secondaries see the list but cannot map it, so one that walks all pages would
 * crash with DPDK's memory locked. The heap needs no such list, since it serves no DMA.
 */
static void unlist_pages(const void *memory)
{
    rte_mcfg_mem_write_lock();
    struct rte_memseg_list *list = rte_mem_virt2memseg_list(memory);
    if (rte_fbarray_destroy(&list->memseg_arr) == 0)
        list->base_va = NULL;
    rte_mcfg_mem_write_unlock();
}

static int add_memory(size_t bytes, int node)
{
    void *memory = aligned_alloc(HG_HUGEPAGE, bytes);
    if (!memory)
        return -1;
    /* Both calls only make lookups faster, so they may fail. */
    madvise(memory, bytes, MADV_HUGEPAGE);
    if (node >= 0 && node < LONG_BIT)
        syscall(SYS_mbind, memory, bytes, MPOL_PREFERRED, &(unsigned long){1ul << node}, LONG_BIT + 1, 0);
    if (rte_malloc_heap_memory_add(HEAP_NAME, memory, bytes, NULL, 0, HG_HUGEPAGE) < 0) {
        free(memory);
        return -1;
    }
    unlist_pages(memory);
    return 0;
}

static struct rte_malloc_socket_stats heap_stats(void)
{
    struct rte_malloc_socket_stats stats = {0};
    if (heap_socket >= 0)
        rte_malloc_get_socket_stats(heap_socket, &stats);
    return stats;
}

int hg_rule_heap_make_room(size_t bytes, int node)
{
    if (heap_socket < 0 && rte_malloc_heap_create(HEAP_NAME) == 0)
        heap_socket = rte_malloc_heap_get_socket(HEAP_NAME);
    struct rte_malloc_socket_stats stats = heap_stats();
    if (stats.greatest_free_size >= bytes + OVERHEAD)
        return heap_socket;
    /* Each addition waits for DPDK's memory lock, so the heap grows by half at least. */
    size_t more = RTE_MAX(bytes + OVERHEAD, stats.heap_totalsz_bytes / 2);
    return add_memory(RTE_ALIGN_CEIL(more, HG_HUGEPAGE), node) ? -1 : heap_socket;
}

size_t hg_rule_heap_used(void)
{
    return heap_stats().heap_allocsz_bytes;
}
