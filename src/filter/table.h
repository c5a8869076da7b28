/*
 * Finds the first row that matches a key, with rte_acl.
 *
 * rte_acl multiplies rows that overlap, and needs over a kilobyte for each byte of each row while it builds,
 * so one context cannot hold a large rule set. Here each row goes to a slot, by a hash of those of its bits
 * that one of a few masks, its shape, selects. The slot leads rte_acl's key, so rows can multiply only with
 * the few in their own slot, and slots can be dealt out to contexts of a bounded size.
 *
 * A key is hashed once for each shape. A Bloom filter knows that most such hashes belong to no
 * row, and only the rest go on to their slot's context. A wide row lets many keys through, but its shape
 * usually has few rows, and those are quicker to try than rte_acl is to start.
 */
#pragma once

#include "base/hash.h"
#include "filter/acl.h"

#define HG_MAX_SHAPES 64
#define HG_MAX_CONTEXTS 256

/* A result of rte_acl is a verdict plus 1; or, with this bit, where its slot's rows go on in overflow. */
#define HG_OVERFLOWS (1u << 31)

/* The rows of a shape that has few get this slot, plus the index of the shape. */
#define HG_FIRST_SHAPE_SLOT (HG_MAX_CONTEXTS << HG_SLOT_BITS)

struct hg_shape {
    uint64_t mask[HG_MAX_KEY_WORDS];
    uint64_t salt;
    bool has_few_rows;  /* they are tried in turn, and are in no context */
    uint32_t first_row; /* of those, in overflow */
};

struct hg_rule_table {
    unsigned words, shape_count, context_count, bloom_shift;
    uint64_t *bloom;
    struct hg_acl *contexts;
    struct hg_row *overflow; /* what did not fit in its slot, by slot and then in order */
    uint32_t overflow_count;
    struct hg_shape shapes[HG_MAX_SHAPES];
};

/* Reorders the rows and does not keep them. Returns 0 or -1; the table needs freeing either way. */
int hg_table_build(struct hg_rule_table *table, unsigned words, struct hg_row *rows, size_t count, int socket,
                   struct hg_error *error);

/* Chooses the table's shapes, fills in its Bloom filter, and sorts the rows into their slots. */
void hg_table_place(struct hg_rule_table *table, struct hg_row *rows, size_t count);

/* Frees what the table holds and leaves it empty. */
void hg_table_free(struct hg_rule_table *table);

/* Keys on their way to one table, each for one of the caller's verdicts. */
struct hg_keys {
    unsigned count;
    uint8_t verdict_indexes[HG_RULES_BURST];
    uint64_t words[HG_RULES_BURST * HG_MAX_KEY_WORDS]; /* packed, at the table's size */
};

/* Lowers each key's verdict to that of the first row that it matches. Any lcore may call it. */
void hg_table_match(const struct hg_rule_table *table, const struct hg_keys *keys, uint32_t verdicts[]);

static inline uint64_t hg_shape_hash(const struct hg_shape *shape, const uint64_t *key, unsigned words)
{
    /* These are all steps that a vector unit has. */
    uint64_t hash = shape->salt;
    for (unsigned i = 0; i < words; i++)
        hash += (key[i] & shape->mask[i]) * (hg_scramble(i + 1) | 1);
    hash = (hash ^ hash >> 32) * HG_GOLDEN;
    return hash ^ hash >> 32;
}

/*
 * The top bits of a hash pick a word of the Bloom filter, and the lowest 18 pick three bits in it. The bits
 * between pick the slot. The macro takes a vector of hashes too.
 */
#define HG_BLOOM_BITS(hash)                                                                                  \
    (UINT64_C(1) << ((hash)&63) | UINT64_C(1) << ((hash) >> 6 & 63) | UINT64_C(1) << ((hash) >> 12 & 63))

static inline uint32_t hg_table_slot(const struct hg_rule_table *table, uint64_t hash)
{
    return (uint32_t)((uint64_t)(uint32_t)(hash >> 12) * table->context_count >> (32 - HG_SLOT_BITS));
}
