/* One context of rte_acl. */
#pragma once

#include <rte_acl.h>

#include "filter/row.h"

/* A context has this many bits' worth of slots. */
#define HG_SLOT_BITS 14

/* Bounds what the rows of one slot can multiply to. */
#define HG_ROWS_PER_SLOT 8

struct hg_acl {
    struct rte_acl_ctx *context; /* NULL if it has no rows */
    enum rte_acl_classify_alg method;
    int node;          /* the NUMA node for its memory */
    size_t trie_bytes; /* an estimate */
};

/* These return 0 or -1. After the first, the context needs rte_acl_free. */
int hg_acl_create(struct hg_acl *acl, unsigned words, size_t most_rows, int socket, struct hg_error *error);
int hg_acl_build(struct hg_acl *acl, unsigned words, struct hg_error *error);

/* Of the rows that match, the one with the lowest verdict gives its result, which must not be 0. */
void hg_acl_add(struct hg_acl *acl, unsigned words, const struct hg_row *row, uint32_t result);

/* The slot as part of a key's head. Two narrow levels of the trie build faster than a wide one. */
static inline uint64_t hg_key_slot(uint32_t slot)
{
    return (uint64_t)((slot & 0x7f) | (slot >> 7 & 0x7f) << 8) << 8 * HG_AT_SLOT;
}
