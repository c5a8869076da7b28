#include "secondary/shared_heap.h"

#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_memory.h>
#include <rte_ring.h>

/* This holds the rings of 256 sensors, which take 17 MB, and the pools of several Suricatas. */
#define SPARE_BYTES ((size_t)32 << 20)
#define PIECE_BYTES ((size_t)4 << 20)

static int pin_page(const struct rte_memseg_list *list __rte_unused, const struct rte_memseg *page,
                    void *unused __rte_unused)
{
    ((struct rte_memseg *)page)->flags |= RTE_MEMSEG_FLAG_DO_NOT_FREE;
    return 0;
}

/* DPDK calls this with its memory locked. */
static void pin_new_pages(enum rte_mem_event event, const void *start __rte_unused,
                          size_t length __rte_unused, void *unused __rte_unused)
{
    if (event == RTE_MEM_EVENT_ALLOC)
        rte_memseg_walk_thread_unsafe(pin_page, NULL);
}

void hg_shared_heap_pin(void)
{
    rte_mem_event_callback_register("hg.pin", pin_new_pages, NULL);
    rte_memseg_walk(pin_page, NULL);
}

void hg_shared_heap_make_room(int node)
{
    if (!rte_eal_has_hugepages())
        return;
    /* Both calls wait while a stopped reader holds the lock of the rings or of the heap. */
    rte_ring_lookup("hg.unused");
    struct rte_malloc_socket_stats heap = {0};
    rte_malloc_get_socket_stats(node == SOCKET_ID_ANY ? rte_socket_id_by_idx(0) : node, &heap);
    if (heap.heap_freesz_bytes >= SPARE_BYTES * 3 / 4)
        return;

    void *pieces[SPARE_BYTES / PIECE_BYTES];
    size_t count = 0;
    while (count < RTE_DIM(pieces) && (pieces[count] = rte_malloc_socket("hg.spare", PIECE_BYTES, 0, node)))
        count++;
    while (count--)
        rte_free(pieces[count]);
}
