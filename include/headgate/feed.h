/*
 * What a primary and the reader of a feed agree on: the messages on the feed socket, and the layout of their
 * shared memory. docs/feed-layout.md describes both. Numbers are in the host's byte order.
 *
 * A running reader outlives an upgrade of the primary, so any change here needs a new HG_FEED_VERSION.
 */
#pragma once

#include <assert.h>
#include <stdatomic.h>
#include <stdint.h>

#define HG_FEED_MAGIC 0x44464748u /* "HGFD" on a little-endian host */
#define HG_FEED_VERSION 1

/* libpcap knows a feed by this prefix and the feed's name. */
#define HG_FEED_DEVICE_PREFIX "feed:"

/* The feed socket's path is that of the control socket with this added. */
#define HG_FEED_SOCKET_SUFFIX ".feed"

/* The size of a feed is the number of bytes in which records may start. */
#define HG_FEED_MIN_SIZE 64000u
#define HG_FEED_MAX_SIZE (1u << 30)
#define HG_FEED_MAX_FRAME 16384u
#define HG_FEED_MIN_RECORD 64u

enum hg_feed_message_type {
    HG_FEED_RESTRICT = 1, /* to the primary: this connection may open only the sensors that text lists */
    HG_FEED_OPEN,         /* to the primary: text names the feed */
    HG_FEED_OFFER,        /* to the reader, with the descriptors of the frames and of the cursor */
    HG_FEED_MAPPED,       /* to the primary: the reader has mapped both, and starts to read */
    HG_FEED_UNKNOWN,      /* to the reader: there is no such feed now */
    HG_FEED_BUSY,         /* to the reader: the feed has a reader */
    HG_FEED_REFUSED,      /* to the reader: asking again will not help */
};

/* Every version starts its messages with magic and version, so that each can name the other's version. */
struct hg_feed_message {
    uint32_t magic;
    uint16_t version, type;
    /* These three are for an offer. The last two tell where the oldest unread record is. */
    uint32_t size, first_offset;
    uint64_t first_frame;
    char text[1000]; /* ends in a zero byte; in a refusal, the cause and the cure */
};

/* The start of the memory that only the primary can write. The records follow it. */
struct hg_feed_header {
    _Alignas(128) _Atomic uint64_t written; /* how many records there have been */
    _Alignas(128) _Atomic uint64_t dropped; /* how many frames for this feed the primary has lost */
};

/* The frame's bytes follow it. */
struct hg_feed_record {
    uint64_t time; /* of arrival, in nanoseconds since 1970 */
    uint32_t length, original_length;
};

/* The only memory that the reader can write. */
struct hg_feed_cursor {
    _Alignas(128) _Atomic uint64_t read;    /* the records before this number may be overwritten */
    _Alignas(128) _Atomic uint64_t wake_at; /* asks for a byte on the socket once written reaches this */
};

static_assert(sizeof(struct hg_feed_message) == 1024 && sizeof(struct hg_feed_header) == 256 &&
                  sizeof(struct hg_feed_record) == 16 && sizeof(struct hg_feed_cursor) == 256,
              "a change of the layout needs a new version");

/* Returns how many bytes the record of a frame takes. */
static inline uint32_t hg_feed_record_size(uint32_t length)
{
    uint32_t size = ((uint32_t)sizeof(struct hg_feed_record) + length + 15) & ~15u;
    return size < HG_FEED_MIN_RECORD ? HG_FEED_MIN_RECORD : size;
}

/* Returns where the next record starts. A record is never split: the last one runs on past size. */
static inline uint32_t hg_feed_next_offset(uint32_t offset, uint32_t length, uint32_t size)
{
    offset += hg_feed_record_size(length);
    return offset < size ? offset : 0;
}

/* Returns how many records a feed of this size can hold at most. */
static inline uint32_t hg_feed_max_records(uint32_t size)
{
    return size / HG_FEED_MIN_RECORD + 1;
}

/* Returns the length of the memory that holds the header and the records. */
static inline uint32_t hg_feed_memory_size(uint32_t size)
{
    return (uint32_t)sizeof(struct hg_feed_header) + size + hg_feed_record_size(HG_FEED_MAX_FRAME);
}
