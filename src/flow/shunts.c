#include "flow/shunts.h"

#include <assert.h>
#include <stdatomic.h>

#include "base/memory.h"

enum { BUCKET_BITS = 18, BUCKETS = 1 << BUCKET_BITS, WAYS = 7, STAMPS = 1 << 16 };

#define SCOPES_MASK ((UINT64_C(1) << HG_SHUNT_SCOPES) - 1)

static_assert(3 * HG_MAX_SHUNTS < 2 * BUCKETS * WAYS, "a full table has few buckets that overflow");

/* One cache line. The top bits of a signature choose it, and a slot has the others above its scopes. */
struct bucket {
    _Atomic uint64_t slots[WAYS]; /* 0 for none */
    _Atomic uint64_t overflows;   /* entries that found it full, and lie further on */
};

struct hg_shunt_table {
    struct bucket buckets[BUCKETS];
    /*
     * For the signatures that end alike, the generation of their last change. While shunts keep coming, this
     * spares most connections the buckets, which are too many for the cache.
     */
    _Atomic uint32_t changed_in[STAMPS];
    uint32_t next_generation;
};

struct hg_shunt_table *hg_shunt_table_create(void)
{
    struct hg_shunt_table *table = hg_need(hg_zeroed_table(sizeof *table));
    table->next_generation = HG_SHUNT_GENERATION;
    return table;
}

void hg_shunt_table_free(struct hg_shunt_table *table)
{
    hg_release_zeroed(table, sizeof *table);
}

static size_t home_of(uint64_t signature)
{
    return signature >> (64 - BUCKET_BITS);
}

struct place {
    size_t bucket, way;
    uint64_t scopes; /* 0 if the signature is not in the table */
};

static struct place find(const struct hg_shunt_table *table, uint64_t signature)
{
    for (size_t at = home_of(signature);; at = (at + 1) % BUCKETS) {
        for (size_t way = 0; way < WAYS; way++) {
            uint64_t scopes = table->buckets[at].slots[way] ^ signature << HG_SHUNT_SCOPES;
            if (scopes && scopes <= SCOPES_MASK)
                return (struct place){at, way, scopes};
        }
        if (!table->buckets[at].overflows)
            return (struct place){0};
    }
}

static struct place find_room(struct hg_shunt_table *table, uint64_t signature)
{
    for (size_t at = home_of(signature);; at = (at + 1) % BUCKETS) {
        for (size_t way = 0; way < WAYS; way++)
            if (!table->buckets[at].slots[way])
                return (struct place){at, way, 0};
        table->buckets[at].overflows++;
    }
}

void hg_shunt_table_set(struct hg_shunt_table *table, uint64_t signature, unsigned scope, bool shunted)
{
    struct place place = find(table, signature);
    uint64_t scopes = shunted ? place.scopes | 1u << scope : place.scopes & ~(1u << scope);
    if (scopes == place.scopes)
        return;
    if (!place.scopes)
        place = find_room(table, signature);
    table->buckets[place.bucket].slots[place.way] = scopes ? signature << HG_SHUNT_SCOPES | scopes : 0;
    for (size_t at = home_of(signature); !scopes && at != place.bucket; at = (at + 1) % BUCKETS)
        table->buckets[at].overflows--;
    table->changed_in[signature % STAMPS] = table->next_generation;
}

void hg_shunt_table_outdate_all(struct hg_shunt_table *table)
{
    for (size_t i = 0; i < STAMPS; i++)
        atomic_store_explicit(&table->changed_in[i], table->next_generation, memory_order_relaxed);
}

uint32_t hg_shunt_table_advance(struct hg_shunt_table *table)
{
    uint32_t generation = table->next_generation;
    table->next_generation += HG_SHUNT_GENERATION;
    if (!table->next_generation)
        table->next_generation = HG_SHUNT_GENERATION;
    return generation;
}

static bool is_later(uint32_t generation, uint32_t than)
{
    return (int32_t)(generation - than) > 0;
}

bool hg_shunts_may_have_changed(const struct hg_shunts *shunts, struct hg_shunt_keys keys,
                                uint32_t generation)
{
    const _Atomic uint32_t *changed_in = shunts->table->changed_in;
    return !generation || is_later(generation, shunts->generation) ||
           is_later(changed_in[keys.connection % STAMPS], generation) ||
           is_later(changed_in[keys.pair % STAMPS], generation);
}

void hg_shunts_prefetch(const struct hg_shunts *shunts, struct hg_shunt_keys keys)
{
    __builtin_prefetch(&shunts->table->buckets[home_of(keys.connection)]);
    __builtin_prefetch(&shunts->table->buckets[home_of(keys.pair)]);
}

uint8_t hg_shunts_match(const struct hg_shunts *shunts, struct hg_shunt_keys keys)
{
    uint64_t scopes = find(shunts->table, keys.connection).scopes | find(shunts->table, keys.pair).scopes;
    unsigned groups = 0;
    for (unsigned group = 0; scopes && group < HG_MAX_GROUPS; group++)
        groups |= (unsigned)((scopes & shunts->scopes[group]) != 0) << group;
    return (uint8_t)groups;
}
