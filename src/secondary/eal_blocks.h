/*
 * Takes back the heap blocks that the EAL of every secondary allocates as it starts, 158 KB in DPDK 22.11,
 * and frees only in rte_eal_cleanup. One thread at a time may call these functions, and they wait for DPDK's
 * locks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A list of blocks in DPDK's heap. */
struct hg_heap_blocks {
    size_t count;
    struct hg_heap_block *items;
};

/* Learns what such blocks look like from this process's own. Call it once, before the others. */
void hg_eal_blocks_learn(void);

/* Returns the blocks that look like a secondary's, whether it lives or not. */
struct hg_heap_blocks hg_eal_blocks_find(void);

/*
 * Takes this living secondary's blocks off the list. Returns false if it cannot tell which they are, because
 * the process is still starting or its memory may not be read.
 */
bool hg_eal_blocks_exclude(struct hg_heap_blocks *blocks, pid_t pid);

/* Frees the listed blocks. Every secondary that was alive when they were found must have been excluded. */
void hg_eal_blocks_free(const struct hg_heap_blocks *blocks);
