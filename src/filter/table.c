#include "filter/table.h"

#include <sys/param.h>

#include <headgate/limits.h>

#include "filter/grow.h"

/* Rows times their words in one context, for which rte_acl needs about 200 MB while it builds. */
#define CONTEXT_WORDS 24576
#define BLOOM_BITS_PER_ROW 48
/* Later than any rule. */
#define LAST_VERDICT (2 * HG_MAX_RULES)

_Static_assert(HG_MAX_RULES *HG_MAX_VARIANTS *HG_MAX_KEY_WORDS / CONTEXT_WORDS < HG_MAX_CONTEXTS,
               "the largest rule set fits");

static void add_overflow(struct hg_rule_table *table, const struct hg_row *row)
{
    table->overflow = hg_grow(table->overflow, table->overflow_count, sizeof *row);
    table->overflow[table->overflow_count++] = *row;
}

/* Moves the rows of the shapes with few rows, which are sorted last, to overflow. Returns how many remain. */
static size_t set_few_rows_aside(struct hg_rule_table *table, const struct hg_row *rows, size_t count)
{
    size_t others = count;
    while (others && rows[others - 1].slot >= HG_FIRST_SHAPE_SLOT)
        others--;
    for (size_t i = others; i < count; i++) {
        if (i == others || rows[i].slot != rows[i - 1].slot)
            table->shapes[rows[i].slot - HG_FIRST_SHAPE_SLOT].first_row = table->overflow_count;
        add_overflow(table, &rows[i]);
    }
    return others;
}

/* A full slot ends in a row that matches whatever the others missed, and leads to the rest of them. */
static void add_row(struct hg_rule_table *table, struct hg_acl *acl, const struct hg_row *row,
                    size_t place_in_slot)
{
    if (place_in_slot < HG_ROWS_PER_SLOT) {
        hg_acl_add(acl, table->words, row, row->verdict + 1);
        return;
    }
    if (place_in_slot == HG_ROWS_PER_SLOT) {
        struct hg_row rest = {
            .ports = {HG_ANY_PORT, HG_ANY_PORT}, .verdict = LAST_VERDICT, .slot = row->slot};
        hg_acl_add(acl, table->words, &rest, HG_OVERFLOWS | table->overflow_count);
    }
    add_overflow(table, row);
}

static int build_context(struct hg_rule_table *table, const struct hg_row *rows, size_t count, int socket,
                         struct hg_error *error)
{
    struct hg_acl *acl = &table->contexts[rows->slot >> HG_SLOT_BITS];
    if (hg_acl_create(acl, table->words, count, socket, error))
        return -1;
    for (size_t i = 0, slot_start = 0; i < count; i++) {
        if (rows[i].slot != rows[slot_start].slot)
            slot_start = i;
        add_row(table, acl, &rows[i], i - slot_start);
    }
    return hg_acl_build(acl, table->words, error);
}

int hg_table_build(struct hg_rule_table *table, unsigned words, struct hg_row *rows, size_t count, int socket,
                   struct hg_error *error)
{
    *table = (struct hg_rule_table){.words = words};
    if (!count)
        return 0;
    uint32_t bloom_words = rte_align32pow2((uint32_t)MAX(count * BLOOM_BITS_PER_ROW / 64, 64));
    table->bloom = hg_need(calloc(bloom_words, sizeof *table->bloom));
    table->bloom_shift = 64 - rte_log2_u32(bloom_words);
    table->context_count = (unsigned)howmany(count * words, CONTEXT_WORDS);
    table->contexts = hg_need(calloc(table->context_count, sizeof *table->contexts));
    hg_table_place(table, rows, count);
    count = set_few_rows_aside(table, rows, count);

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].slot >> HG_SLOT_BITS == rows[first].slot >> HG_SLOT_BITS)
            end++;
        if (build_context(table, rows + first, end - first, socket, error))
            return -1;
    }
    return 0;
}

void hg_table_free(struct hg_rule_table *table)
{
    for (unsigned i = 0; i < table->context_count; i++)
        rte_acl_free(table->contexts[i].context);
    free(table->contexts);
    free(table->bloom);
    free(table->overflow);
    *table = (struct hg_rule_table){0};
}
