/*
 * The reader's side of a feed's shared memory. Whatever the primary writes there, these functions stay inside
 * the mapping. One thread at a time may use a mapping.
 */
#pragma once

#include <stddef.h>

#include <headgate/feed.h>

#include "base/error.h"

struct hg_feed_mapping {
    const struct hg_feed_header *header; /* NULL while nothing is mapped */
    struct hg_feed_cursor *cursor;
    uint32_t size, offset;  /* the offset is that of the next record */
    uint64_t next, written; /* the next record's number, and the header's count when it was last read */
};

/* Checks an offer and maps its memory. The caller still owns the descriptors. Returns 0 or -1. */
int hg_feed_map(struct hg_feed_mapping *mapping, const struct hg_feed_message *offer, int frames, int cursor,
                struct hg_error *error);

/* Unmaps the memory, if there is any. */
void hg_feed_unmap(struct hg_feed_mapping *mapping);

/* Returns how many records wait, or -1 if the header's count is impossible. */
static inline int hg_feed_count_waiting(struct hg_feed_mapping *mapping)
{
    uint64_t written = atomic_load_explicit(&mapping->header->written, memory_order_acquire);
    if (written - mapping->next > hg_feed_max_records(mapping->size))
        return -1;
    mapping->written = written;
    return (int)(written - mapping->next);
}

/*
 * Copies out the next record, which must have been counted as waiting. Returns its frame, which is valid
 * until hg_feed_advance, or NULL if the record is impossible.
 */
static inline const uint8_t *hg_feed_peek(const struct hg_feed_mapping *mapping,
                                          struct hg_feed_record *record)
{
    const uint8_t *start = (const uint8_t *)(mapping->header + 1) + mapping->offset;
    /* It is read only once, so that the length that is checked is also the one that is used. */
    *record = *(const volatile struct hg_feed_record *)start;
    if (record->length > HG_FEED_MAX_FRAME || record->length > record->original_length)
        return NULL;
    return start + sizeof *record;
}

/* Gives the record that hg_feed_peek returned back to the primary. */
static inline void hg_feed_advance(struct hg_feed_mapping *mapping, const struct hg_feed_record *record)
{
    mapping->offset = hg_feed_next_offset(mapping->offset, record->length, mapping->size);
    atomic_store_explicit(&mapping->cursor->read, ++mapping->next, memory_order_release);
}

/* Asks to be woken by the next record. Count again afterwards, since that may have come meanwhile. */
static inline void hg_feed_ask_for_wake_up(struct hg_feed_mapping *mapping)
{
    atomic_store_explicit(&mapping->cursor->wake_at, mapping->next + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
}
