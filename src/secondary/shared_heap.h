/*
 * DPDK's heap can grow or shrink only if every secondary process answers. So it never shrinks, and keeps room
 * to spare for what a reload or a new reader needs.
 */
#pragma once

/* Keeps the heap's present and future pages for good. Call it once, after the EAL has started. */
void hg_shared_heap_pin(void);

/*
 * Restores the spare room on this NUMA node, as far as hugepages are free and no reader is stopped. It waits
 * for the locks that making a ring takes, so once probes are answered the control thread may not call it.
 */
void hg_shared_heap_make_room(int node);
