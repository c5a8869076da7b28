#include "filter/ranges.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/hash.h"
#include "base/memory.h"
#include "filter/grow.h"

#define MAX_INDEX_BITS 20

typedef unsigned __int128 address_value;

struct open_prefix {
    address_value last;
    uint32_t holder;
};

/* A walk through the sorted entries, with the prefixes that it is inside. */
struct sweep {
    struct hg_ranges *ranges;
    uint32_t holder_count, depth;
    struct open_prefix *open; /* open[0] stands for no list */
    bool *inside;             /* by list */
};

address_value hg_address_value(const uint8_t *address, unsigned width)
{
    if (width == HG_IPV4)
        return (address_value)be32toh(hg_load32(address)) << 96;
    return (address_value)be64toh(hg_load64(address)) << 64 | be64toh(hg_load64(address + 8));
}

static inline address_value start_of(const struct hg_ranges *ranges, unsigned width, uint32_t range)
{
    if (width == HG_IPV4)
        return (address_value)((const uint32_t *)ranges->starts)[range] << 96;
    return ((const address_value *)ranges->starts)[range];
}

/* Not cleared. Lookups land all over these arrays, so they get the kernel's transparent huge pages. */
static void *allocate_array(size_t count, size_t size)
{
    size_t bytes = count * size;
    if (bytes < HG_HUGEPAGE)
        return hg_need(malloc(bytes));
    bytes = roundup(bytes, HG_HUGEPAGE);
    void *array = hg_need(aligned_alloc(HG_HUGEPAGE, bytes));
    madvise(array, bytes, MADV_HUGEPAGE);
    return array;
}

static int outer_first(const void *left, const void *right)
{
    const struct hg_entry *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start) : a->length - b->length;
}

static void begin_range(struct hg_ranges *ranges, address_value start, uint32_t holder)
{
    if (ranges->count && start_of(ranges, ranges->width, ranges->count - 1) == start)
        ranges->count--;
    if (ranges->count && ranges->innermost[ranges->count - 1] == holder)
        return;
    if (ranges->width == HG_IPV4)
        ((uint32_t *)ranges->starts)[ranges->count] = (uint32_t)(start >> 96);
    else
        ((address_value *)ranges->starts)[ranges->count] = start;
    ranges->innermost[ranges->count++] = holder;
}

static void leave_prefixes_before(struct sweep *sweep, address_value address)
{
    while (sweep->open[sweep->depth].last < address) {
        const struct open_prefix *left = &sweep->open[sweep->depth--];
        sweep->inside[sweep->ranges->holders[left->holder].list] = false;
        begin_range(sweep->ranges, left->last + 1, sweep->open[sweep->depth].holder);
    }
}

static void enter_prefix(struct sweep *sweep, const struct hg_entry *entry)
{
    if (sweep->inside[entry->list])
        return;
    sweep->inside[entry->list] = true;

    /* An address in just one list, the usual case, shares the holder that has the list's number. */
    uint32_t holder = entry->list;
    if (sweep->depth) {
        holder = sweep->holder_count++;
        sweep->ranges->holders = hg_grow(sweep->ranges->holders, holder, sizeof(struct hg_holder));
        sweep->ranges->holders[holder] =
            (struct hg_holder){entry->list, holder - sweep->open[sweep->depth].holder};
    }
    address_value host_bits = entry->length < 128 ? ~(address_value)0 >> entry->length : 0;
    sweep->open[++sweep->depth] = (struct open_prefix){entry->start | host_bits, holder};
    begin_range(sweep->ranges, entry->start, holder);
}

static void build_index(struct hg_ranges *ranges)
{
    ranges->index_bits = 1;
    while (ranges->index_bits < MAX_INDEX_BITS && 1u << ranges->index_bits < 4 * ranges->count)
        ranges->index_bits++;
    uint32_t size = 1u << ranges->index_bits, range = 0;
    ranges->index = allocate_array(size + 1, sizeof *ranges->index);
    for (uint32_t i = 0; i < size; i++) {
        address_value first = (address_value)i << (128 - ranges->index_bits);
        while (range + 1 < ranges->count && start_of(ranges, ranges->width, range + 1) <= first)
            range++;
        ranges->index[i] = range;
    }
    ranges->index[size] = ranges->count - 1;
}

void hg_ranges_build(struct hg_ranges *ranges, unsigned width, struct hg_entry *entries, size_t entry_count,
                     uint32_t list_count)
{
    *ranges = (struct hg_ranges){
        .width = width,
        .starts = allocate_array(2 * entry_count + 1, width),
        .innermost = allocate_array(2 * entry_count + 1, sizeof *ranges->innermost),
    };
    struct sweep sweep = {
        .ranges = ranges,
        .open = hg_need(calloc(list_count + 1, sizeof *sweep.open)),
        .inside = hg_need(calloc(list_count + 1, sizeof *sweep.inside)),
    };
    do {
        ranges->holders = hg_grow(ranges->holders, sweep.holder_count, sizeof *ranges->holders);
        ranges->holders[sweep.holder_count] = (struct hg_holder){.list = sweep.holder_count};
    } while (sweep.holder_count++ < list_count);
    sweep.open[0].last = ~(address_value)0;
    begin_range(ranges, 0, 0);

    if (entry_count)
        qsort(entries, entry_count, sizeof *entries, outer_first);
    for (size_t i = 0; i < entry_count; i++) {
        leave_prefixes_before(&sweep, entries[i].start);
        enter_prefix(&sweep, &entries[i]);
    }
    leave_prefixes_before(&sweep, ~(address_value)0);
    build_index(ranges);
    free(sweep.open);
    free(sweep.inside);
}

void hg_ranges_free(struct hg_ranges *ranges)
{
    free(ranges->index);
    free(ranges->starts);
    free(ranges->innermost);
    free(ranges->holders);
}

static inline const uint32_t *index_entry(const struct hg_ranges *ranges, const uint8_t *address)
{
    return &ranges->index[be32toh(hg_load32(address)) >> (32 - ranges->index_bits)];
}

void hg_ranges_prefetch_index(const struct hg_ranges *ranges, const uint8_t *address)
{
    __builtin_prefetch(index_entry(ranges, address));
}

void hg_ranges_prefetch_range(const struct hg_ranges *ranges, const uint8_t *address)
{
    size_t range = *index_entry(ranges, address);
    __builtin_prefetch((const uint8_t *)ranges->starts + range * ranges->width);
    __builtin_prefetch(&ranges->innermost[range]);
}

static inline uint32_t find_range(const struct hg_ranges *ranges, unsigned width, const uint8_t *address)
{
    address_value value = hg_address_value(address, width);
    const uint32_t *bounds = index_entry(ranges, address);
    uint32_t range = bounds[0];
    for (uint32_t left = bounds[1] - range + 1; left > 1; left -= left / 2)
        range += start_of(ranges, width, range + left / 2) <= value ? left / 2 : 0;
    return range;
}

const struct hg_holder *hg_ranges_find(const struct hg_ranges *ranges, const uint8_t *address)
{
    uint32_t range = ranges->width == HG_IPV4 ? find_range(ranges, HG_IPV4, address)
                                              : find_range(ranges, HG_IPV6, address);
    uint32_t holder = ranges->innermost[range];
    return holder ? &ranges->holders[holder] : NULL;
}
