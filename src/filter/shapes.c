/*
 * Chooses a table's shapes, which are the masks under which keys are hashed. Each shape costs every key a
 * hash, so there should be few. But each needs enough bits to spread its rows over many slots.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "filter/table.h"

/* With this many bits in a shape, little traffic passes the Bloom filter by chance. */
#define SELECTIVE_BITS 32
/* With fewer address bits than this, a shape takes in the ports and protocol too. */
#define PORTLESS_BITS 24
/* Past this many shapes, a row takes any existing shape whose slot has room, however few its bits. */
#define FEW_SHAPES 32

/* How finely a new shape follows a row's mask. The coarser it is, the more rows can share it. */
enum granularity { ADDRESS_BYTES, BYTES, NIBBLES, BITS, GRANULARITY_COUNT };

struct placer {
    struct hg_rule_table *table;
    uint32_t *filled; /* by slot */
};

static unsigned bit_count(const uint64_t mask[HG_MAX_KEY_WORDS])
{
    unsigned count = 0;
    for (unsigned i = 0; i < HG_MAX_KEY_WORDS; i++)
        count += (unsigned)__builtin_popcountll(mask[i]);
    return count;
}

/* Keeps the groups of this many bits that are whole. */
static uint64_t whole_groups(uint64_t mask, unsigned bits)
{
    uint64_t group = (UINT64_C(1) << bits) - 1;
    for (unsigned shift = 1; shift < bits; shift *= 2)
        mask &= mask >> shift;
    return (mask & UINT64_MAX / group) * group;
}

static struct hg_shape own_shape(const struct hg_row *row, enum granularity granularity)
{
    static const unsigned group_bits[GRANULARITY_COUNT] = {8, 8, 4, 1};
    struct hg_shape shape = {0};
    for (unsigned i = 1; i < HG_MAX_KEY_WORDS; i++)
        shape.mask[i] = whole_groups(row->mask[i], group_bits[granularity]);
    if (granularity != ADDRESS_BYTES || bit_count(shape.mask) < PORTLESS_BITS)
        shape.mask[0] = whole_groups(row->mask[0], group_bits[granularity]);
    return shape;
}

static bool fits(const struct hg_shape *shape, const struct hg_row *row)
{
    uint64_t missing = 0;
    for (unsigned i = 0; i < HG_MAX_KEY_WORDS; i++)
        missing |= shape->mask[i] & ~row->mask[i];
    return !missing;
}

static uint32_t rows_in_slot(const struct placer *placer, const struct hg_shape *shape,
                             const struct hg_row *row)
{
    return placer
        ->filled[hg_table_slot(placer->table, hg_shape_hash(shape, row->value, placer->table->words))];
}

/*
 * Returns the shape with the most bits that has room for the row, or else the least full; NULL if none fits.
 */
static const struct hg_shape *best_known_shape(const struct placer *placer, const struct hg_row *row)
{
    const struct hg_shape *best = NULL;
    long best_merit = 0;
    for (unsigned i = 0; i < placer->table->shape_count; i++) {
        const struct hg_shape *shape = &placer->table->shapes[i];
        if (!fits(shape, row))
            continue;
        long filled = rows_in_slot(placer, shape, row);
        long merit = filled < HG_ROWS_PER_SLOT ? (long)bit_count(shape->mask) : -filled;
        if (!best || merit > best_merit) {
            best = shape;
            best_merit = merit;
        }
    }
    return best;
}

/* Returns NULL if the table has the shape already. */
static const struct hg_shape *add_shape(struct hg_rule_table *table, struct hg_shape shape)
{
    for (unsigned i = 0; i < table->shape_count; i++)
        if (memcmp(table->shapes[i].mask, shape.mask, sizeof shape.mask) == 0)
            return NULL;
    shape.salt = hg_scramble(table->shape_count + 1);
    table->shapes[table->shape_count] = shape;
    return &table->shapes[table->shape_count++];
}

static const struct hg_shape *choose_shape(const struct placer *placer, const struct hg_row *row)
{
    struct hg_rule_table *table = placer->table;
    const struct hg_shape *known = best_known_shape(placer, row);
    if (table->shape_count >= HG_MAX_SHAPES - 1) /* the last is kept for the empty shape, which fits all */
        return known ? known : add_shape(table, (struct hg_shape){0});

    if (known && rows_in_slot(placer, known, row) < HG_ROWS_PER_SLOT) {
        struct hg_shape own = own_shape(row, ADDRESS_BYTES);
        if (table->shape_count >= FEW_SHAPES ||
            bit_count(known->mask) >= MIN(SELECTIVE_BITS, bit_count(own.mask)))
            return known;
    }
    for (enum granularity granularity = 0; granularity < GRANULARITY_COUNT; granularity++) {
        const struct hg_shape *added = add_shape(table, own_shape(row, granularity));
        if (added)
            return added;
    }
    return known;
}

static int by_slot_and_verdict(const void *left, const void *right)
{
    const struct hg_row *a = left, *b = right;
    return a->slot != b->slot ? (int)a->slot - (int)b->slot : (int)a->verdict - (int)b->verdict;
}

/* Gives each shape all the bits that its rows turned out to share, so that fewer keys pass the Bloom filter.
 */
static void sharpen_shapes(struct hg_rule_table *table, const struct hg_row *rows, const uint8_t shape_of[],
                           size_t count)
{
    for (unsigned i = 0; i < table->shape_count; i++)
        memset(table->shapes[i].mask, 0xff, sizeof table->shapes[i].mask);
    for (size_t i = 0; i < count; i++)
        for (unsigned word = 0; word < HG_MAX_KEY_WORDS; word++)
            table->shapes[shape_of[i]].mask[word] &= rows[i].mask[word];
}

void hg_table_place(struct hg_rule_table *table, struct hg_row *rows, size_t count)
{
    /* Wide rows go first, since narrower ones can share their shapes. The slot serves as the sort key. */
    for (size_t i = 0; i < count; i++)
        rows[i].slot = bit_count(own_shape(&rows[i], ADDRESS_BYTES).mask);
    qsort(rows, count, sizeof *rows, by_slot_and_verdict);

    struct placer placer = {table, hg_need(calloc(table->context_count << HG_SLOT_BITS, sizeof(uint32_t)))};
    size_t row_counts[HG_MAX_SHAPES] = {0};
    uint8_t *shape_of = hg_need(malloc(count));
    for (size_t i = 0; i < count; i++) {
        const struct hg_shape *shape = choose_shape(&placer, &rows[i]);
        placer.filled[hg_table_slot(table, hg_shape_hash(shape, rows[i].value, table->words))]++;
        shape_of[i] = (uint8_t)(shape - table->shapes);
        row_counts[shape_of[i]]++;
    }
    sharpen_shapes(table, rows, shape_of, count);
    for (unsigned i = 0; i < table->shape_count; i++)
        table->shapes[i].has_few_rows = row_counts[i] <= HG_ROWS_PER_SLOT;
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hg_shape_hash(&table->shapes[shape_of[i]], rows[i].value, table->words);
        table->bloom[hash >> table->bloom_shift] |= HG_BLOOM_BITS(hash);
        rows[i].slot = table->shapes[shape_of[i]].has_few_rows ? HG_FIRST_SHAPE_SLOT + (uint32_t)shape_of[i]
                                                               : hg_table_slot(table, hash);
    }
    free(shape_of);
    free(placer.filled);
    qsort(rows, count, sizeof *rows, by_slot_and_verdict);
}
