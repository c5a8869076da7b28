/*
 * The heap in which rte_acl keeps its tables. DPDK's own heap can grow only if every secondary process
 * answers, and no reader needs the rules, so this one is made of private memory. It never shrinks, and later
 * rule sets reuse it. Only one thread at a time may call these functions.
 */
#pragma once

#include <stddef.h>

/*
 * Sees to it that one allocation of this size fits, with memory from the NUMA node unless that is
 * SOCKET_ID_ANY. Returns the socket id by which rte_malloc knows the heap, or -1 if there is no memory.
 */
int hg_rule_heap_make_room(size_t bytes, int node);

/* Returns how many bytes the rules take in it. */
size_t hg_rule_heap_used(void);
