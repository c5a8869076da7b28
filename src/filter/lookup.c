/* The forwarding lcores' side of a table. */
#include <rte_byteorder.h>

#include "filter/table.h"

#define MOST_PROBES (2 * HG_RULES_BURST)

/* Keys that came through the sieve, each with the slot to look in. */
struct probes {
    unsigned count;
    uint16_t contexts[MOST_PROBES];
    uint8_t owners[MOST_PROBES];
    uint64_t keys[MOST_PROBES][HG_MAX_KEY_WORDS];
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

static uint32_t scan_overflow(const struct hg_table *table, uint32_t first, const uint64_t *key,
                              uint32_t verdict)
{
    const struct hg_row *row = &table->overflow[first], *end = table->overflow + table->overflow_count;
    for (uint32_t slot = row->slot; row < end && row->slot == slot && row->verdict < verdict; row++)
        if (row_matches(row, key, table->words))
            return row->verdict;
    return verdict;
}

/* Runs one context over a chain of probes. A link is a probe's index plus 1. */
static void classify(const struct hg_table *table, const struct hg_acl *acl, const struct probes *probes,
                     unsigned link, const uint16_t next[], uint32_t verdicts[])
{
    const uint8_t *keys[MOST_PROBES];
    uint8_t owners[MOST_PROBES];
    uint32_t results[MOST_PROBES], count = 0;
    for (; link; link = next[link - 1]) {
        owners[count] = probes->owners[link - 1];
        keys[count++] = (const uint8_t *)probes->keys[link - 1];
    }
    if (acl->method == RTE_ACL_CLASSIFY_DEFAULT)
        rte_acl_classify(acl->context, keys, results, count, 1);
    else
        rte_acl_classify_alg(acl->context, keys, results, count, 1, acl->method);

    for (unsigned i = 0; i < count; i++) {
        uint32_t *verdict = &verdicts[owners[i]];
        if (results[i] & HG_OVERFLOWS)
            *verdict = scan_overflow(table, results[i] - HG_OVERFLOWS, (const uint64_t *)keys[i], *verdict);
        else
            *verdict = RTE_MIN(*verdict, results[i] - 1); /* no match wraps round to the highest */
    }
}

/* Gives each context all its probes at once, since rte_acl's speed comes from running many side by side. */
static void run_probes(const struct hg_table *table, struct probes *probes, uint32_t verdicts[])
{
    uint16_t chains[HG_MAX_CONTEXTS], next[MOST_PROBES];
    for (unsigned i = 0; i < probes->count; i++)
        chains[probes->contexts[i]] = 0;
    for (unsigned i = 0; i < probes->count; i++) {
        next[i] = chains[probes->contexts[i]];
        chains[probes->contexts[i]] = (uint16_t)(i + 1);
    }
    for (unsigned i = 0; i < probes->count; i++) {
        const struct hg_acl *acl = &table->contexts[probes->contexts[i]];
        if (!next[i] && acl->context)
            classify(table, acl, probes, chains[probes->contexts[i]], next, verdicts);
    }
    probes->count = 0;
}

static __rte_always_inline void sift(const struct hg_table *table, const struct hg_shape *shape,
                                     const struct hg_keys *keys, unsigned words, struct probes *probes)
{
    const uint64_t *sieve = table->sieve;
    const struct hg_shape local = *shape;
    uint32_t passed[HG_RULES_BURST];
    size_t count = 0, key_count = keys->count, shift = table->sieve_shift;
    for (size_t i = 0; i < key_count; i++) { /* without a branch, which would often be mispredicted */
        uint64_t hash = hg_shape_hash(&local, &keys->words[i * words], words);
        passed[count] = (uint32_t)i;
        count += !(hg_sieve_bits(hash) & ~sieve[hash >> shift]);
    }
    for (size_t i = 0, probe = probes->count; i < count; i++, probe++) {
        const uint64_t *key = &keys->words[(size_t)passed[i] * words];
        uint32_t slot = hg_table_slot(table, hg_shape_hash(&local, key, words));
        probes->contexts[probe] = (uint16_t)(slot >> HG_SLOT_BITS);
        probes->owners[probe] = keys->owners[passed[i]];
        probes->keys[probe][0] = key[0] | hg_key_slot(slot);
        for (unsigned word = 1; word < words; word++)
            probes->keys[probe][word] = key[word];
    }
    probes->count += count;
}

static __rte_always_inline void match(const struct hg_table *table, const struct hg_keys *keys,
                                      unsigned words, uint32_t verdicts[])
{
    struct probes probes;
    probes.count = 0;
    for (unsigned i = 0; i < table->shape_count; i++) {
        if (probes.count + keys->count > MOST_PROBES)
            run_probes(table, &probes, verdicts);
        sift(table, &table->shapes[i], keys, words, &probes);
    }
    if (probes.count)
        run_probes(table, &probes, verdicts);
}

void hg_table_match(const struct hg_table *table, const struct hg_keys *keys, uint32_t verdicts[])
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
