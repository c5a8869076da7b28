#include "control/unseen.h"

#include <stdlib.h>

#include "base/error.h"

enum { ROWS_SHOWN = 5 };

/* The lcores' tables as one, in which each key is once. */
struct totals {
    size_t count;
    struct hg_commonest_entry *entries;
};

static void add_to_totals(struct totals *totals, const struct hg_commonest *table)
{
    totals->entries =
        hg_need(reallocarray(totals->entries, totals->count + HG_COMMONEST_ENTRIES, sizeof *totals->entries));
    for (size_t i = 0; i < HG_COMMONEST_ENTRIES; i++) {
        struct hg_commonest_entry entry = table->entries[i];
        size_t at = 0;
        while (at < totals->count && totals->entries[at].hash != entry.hash)
            at++;
        if (at < totals->count)
            totals->entries[at].count += entry.count;
        else if (entry.count)
            totals->entries[totals->count++] = entry;
    }
}

static int commonest_first(const void *a, const void *b)
{
    const struct hg_commonest_entry *one = a, *other = b;
    return (one->count < other->count) - (one->count > other->count);
}

static json_t *ethertype_row(const struct hg_commonest_entry *entry)
{
    return json_pack("{so}", "ethertype",
                     entry->hash ? json_sprintf("0x%04x", (unsigned)entry->hash) : json_string("none"));
}

/* NULL for an entry that its lcore is just filling in. */
static json_t *tunnel_row(const struct hg_commonest_entry *entry)
{
    unsigned width = entry->size / 2;
    if (!width)
        return NULL;
    char texts[2][HG_PREFIX_TEXT_SIZE];
    struct hg_prefix one = hg_prefix_of(entry->key, width), other = hg_prefix_of(entry->key + width, width);
    return json_pack("{s[ss]}", "ends", hg_prefix_format(&one, texts[0]), hg_prefix_format(&other, texts[1]));
}

/* Frees the totals. */
static json_t *rows_of(struct totals totals, json_t *(*describe)(const struct hg_commonest_entry *))
{
    json_t *rows = json_array();
    if (totals.count)
        qsort(totals.entries, totals.count, sizeof *totals.entries, commonest_first);
    for (size_t i = 0; i < totals.count && i < ROWS_SHOWN; i++) {
        json_t *row = describe(&totals.entries[i]);
        if (!row)
            continue;
        json_object_set_new(row, "frames", json_integer((json_int_t)totals.entries[i].count));
        json_array_append_new(rows, row);
    }
    free(totals.entries);
    return rows;
}

json_t *hg_unseen_json(const struct hg_unseen_stats *const lcores[], unsigned count)
{
    json_int_t not_ip = 0, foreign_tunnels = 0, left_wrapped = 0;
    struct totals ethertypes = {0}, tunnel_ends = {0};
    for (unsigned i = 0; i < count; i++) {
        not_ip += (json_int_t)lcores[i]->not_ip;
        foreign_tunnels += (json_int_t)lcores[i]->foreign_tunnels;
        left_wrapped += (json_int_t)lcores[i]->left_wrapped;
        add_to_totals(&ethertypes, &lcores[i]->ethertypes);
        add_to_totals(&tunnel_ends, &lcores[i]->tunnel_ends);
    }
    return json_pack("{sI so sI so sI}", "not_ip", not_ip, "ethertypes", rows_of(ethertypes, ethertype_row),
                     "foreign_tunnels", foreign_tunnels, "tunnel_ends", rows_of(tunnel_ends, tunnel_row),
                     "left_wrapped", left_wrapped);
}
