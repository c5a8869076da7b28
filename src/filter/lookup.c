/* Looks keys up in a table. This runs on the forwarding lcores. */
#include <rte_byteorder.h>

#include "base/vectors.h"
#include "filter/table.h"

#define MAX_PROBES (2 * HG_RULES_BURST)

/* Keys that passed the Bloom filter, each with the slot to look in. */
struct probes {
    unsigned count;
    uint16_t contexts[MAX_PROBES];
    uint8_t verdict_indexes[MAX_PROBES];
    uint64_t keys[MAX_PROBES][HG_MAX_KEY_WORDS];
};

static bool row_matches(const struct hg_row *row, const uint64_t *key, unsigned words)
{
    for (unsigned i = 0; i < words; i++)
        if ((key[i] & row->mask[i]) != row->value[i])
            return false;
    uint32_t ports = rte_be_to_cpu_32((uint32_t)key[0]);
    return hg_span_holds(row->ports[HG_SOURCE], ports >> 16) &&
           hg_span_holds(row->ports[HG_DESTINATION], (uint16_t)ports);
}

static uint32_t scan_overflow(const struct hg_rule_table *table, uint32_t first, const uint64_t *key,
                              uint32_t verdict)
{
    const struct hg_row *row = &table->overflow[first], *end = table->overflow + table->overflow_count;
    for (uint32_t slot = row->slot; row < end && row->slot == slot && row->verdict < verdict; row++)
        if (row_matches(row, key, table->words))
            return row->verdict;
    return verdict;
}

/* Runs one context over a chain of probes. A link is a probe's index plus 1. */
static void classify(const struct hg_rule_table *table, const struct hg_acl *acl, const struct probes *probes,
                     unsigned link, const uint16_t next[], uint32_t verdicts[])
{
    const uint8_t *keys[MAX_PROBES];
    uint8_t verdict_indexes[MAX_PROBES];
    uint32_t results[MAX_PROBES], count = 0;
    for (; link; link = next[link - 1]) {
        verdict_indexes[count] = probes->verdict_indexes[link - 1];
        keys[count++] = (const uint8_t *)probes->keys[link - 1];
    }
    /* Pad to 4 or 8 keys. With fewer, rte_acl takes them two at a time and waits for memory at each step. */
    unsigned padded = count;
    while (count > 2 && (padded < 4 || (padded > 4 && padded < 8)))
        keys[padded++] = keys[0];
    if (acl->method == RTE_ACL_CLASSIFY_DEFAULT)
        rte_acl_classify(acl->context, keys, results, padded, 1);
    else
        rte_acl_classify_alg(acl->context, keys, results, padded, 1, acl->method);

    for (unsigned i = 0; i < count; i++) {
        uint32_t *verdict = &verdicts[verdict_indexes[i]];
        if (results[i] & HG_OVERFLOWS)
            *verdict = scan_overflow(table, results[i] - HG_OVERFLOWS, (const uint64_t *)keys[i], *verdict);
        else
            *verdict = RTE_MIN(*verdict, results[i] - 1); /* no match wraps round to the highest */
    }
}

/* Gives each context all its probes at once, since rte_acl's speed comes from running many side by side. */
static void run_probes(const struct hg_rule_table *table, struct probes *probes, uint32_t verdicts[])
{
    uint16_t chains[HG_MAX_CONTEXTS], next[MAX_PROBES];
    unsigned count = probes->count;
    for (unsigned i = 0; i < count; i++)
        chains[probes->contexts[i]] = 0;
    for (unsigned i = 0; i < count; i++) {
        next[i] = chains[probes->contexts[i]];
        chains[probes->contexts[i]] = (uint16_t)(i + 1);
    }
    for (unsigned i = 0; i < count; i++) {
        const struct hg_acl *acl = &table->contexts[probes->contexts[i]];
        if (!next[i] && acl->context)
            classify(table, acl, probes, chains[probes->contexts[i]], next, verdicts);
    }
    probes->count = 0;
}

/*
 * Returns a bit for each of up to 64 keys, set if it passes. A branch for each key would often be
 * mispredicted.
 */
HG_VECTOR_LOOP uint64_t test_bloom_filter(const struct hg_rule_table *table, const struct hg_shape *shape,
                                          const uint64_t *keys, size_t count, unsigned words)
{
    enum { LANES = 8 };
    typedef uint64_t vector __attribute__((vector_size(LANES * sizeof(uint64_t)), may_alias));
    _Alignas(vector) uint64_t hashes[64 + LANES], indexes[64], bits[64];
    for (size_t i = 0; i < count; i++)
        hashes[i] = hg_shape_hash(shape, &keys[i * words], words);
    memset(&hashes[count], 0, sizeof(vector));
    for (size_t i = 0; i < count; i += LANES) {
        vector some = *(vector *)&hashes[i];
        *(vector *)&indexes[i] = some >> table->bloom_shift;
        *(vector *)&bits[i] = HG_BLOOM_BITS(some);
    }
    uint64_t passed = 0;
#pragma GCC unroll 4
    for (size_t i = count; i-- > 0;)
        passed = 2 * passed + !(bits[i] & ~table->bloom[indexes[i]]);
    return passed;
}

static __rte_always_inline void add_probes(const struct hg_rule_table *table, const struct hg_shape *shape,
                                           const struct hg_keys *keys, unsigned words, struct probes *probes,
                                           uint32_t verdicts[])
{
    unsigned probe = probes->count;
    for (size_t first = 0; first < keys->count; first += 64) {
        uint64_t passed = test_bloom_filter(table, shape, &keys->words[first * words],
                                            RTE_MIN(keys->count - first, 64u), words);
        for (; shape->has_few_rows && passed; passed &= passed - 1) {
            size_t index = first + rte_bsf64(passed);
            uint32_t *verdict = &verdicts[keys->verdict_indexes[index]];
            *verdict = scan_overflow(table, shape->first_row, &keys->words[index * words], *verdict);
        }
        for (; passed; passed &= passed - 1, probe++) {
            size_t index = first + rte_bsf64(passed);
            const uint64_t *key = &keys->words[index * words];
            uint32_t slot = hg_table_slot(table, hg_shape_hash(shape, key, words));
            probes->contexts[probe] = (uint16_t)(slot >> HG_SLOT_BITS);
            probes->verdict_indexes[probe] = keys->verdict_indexes[index];
            probes->keys[probe][0] = key[0] | hg_key_slot(slot);
            for (unsigned word = 1; word < words; word++)
                probes->keys[probe][word] = key[word];
        }
    }
    probes->count = probe;
}

static __rte_always_inline void match(const struct hg_rule_table *table, const struct hg_keys *keys,
                                      unsigned words, uint32_t verdicts[])
{
    struct probes probes;
    probes.count = 0;
    for (unsigned i = 0; i < table->shape_count; i++) {
        if (probes.count + keys->count > MAX_PROBES)
            run_probes(table, &probes, verdicts);
        add_probes(table, &table->shapes[i], keys, words, &probes, verdicts);
    }
    if (probes.count)
        run_probes(table, &probes, verdicts);
}

HG_VECTOR_LOOP void match_any_size(const struct hg_rule_table *table, const struct hg_keys *keys,
                                   uint32_t verdicts[])
{
    /* The usual sizes get loops of their own. */
    if (table->words == hg_key_words(false, HG_IPV4))
        match(table, keys, hg_key_words(false, HG_IPV4), verdicts);
    else if (table->words == hg_key_words(false, HG_IPV6))
        match(table, keys, hg_key_words(false, HG_IPV6), verdicts);
    else if (table->words == hg_key_words(true, HG_NO_ADDRESS))
        match(table, keys, hg_key_words(true, HG_NO_ADDRESS), verdicts);
    else
        match(table, keys, table->words, verdicts);
}

static HG_WIDE void match_wide(const struct hg_rule_table *table, const struct hg_keys *keys,
                               uint32_t verdicts[])
{
    match_any_size(table, keys, verdicts);
}

void hg_table_match(const struct hg_rule_table *table, const struct hg_keys *keys, uint32_t verdicts[])
{
    if (hg_wide_vectors)
        match_wide(table, keys, verdicts);
    else
        match_any_size(table, keys, verdicts);
}
