/*
 * Does what the kernel left to a NIC, or undoes what it did on arrival, so that a sensor gets frames as a
 * wire carries them. A frame from a veth or from the host's own stack may lack its checksums, and one that
 * GSO or GRO has made holds up to 64 KB of TCP or UDP. Pure: it reads and writes only the bytes that it is
 * given.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HG_MOST_IP_LAYERS 4

struct hg_ip_layer {
    uint16_t ip, transport; /* where the headers begin in the frame */
    uint8_t protocol;
};

struct hg_segmenter {
    const uint8_t *frame;
    uint32_t length;
    uint32_t header_size;  /* what every segment repeats; 0 for a frame that stays whole */
    uint32_t segment_size; /* the most that follows the headers */
    uint32_t at;           /* the next byte to go into a segment */
    unsigned layer_count;
    struct hg_ip_layer layers[HG_MOST_IP_LAYERS]; /* the outermost first */
};

/* What the kernel says about a frame. */
struct hg_offloads {
    bool any;               /* if not, the one segment is the frame as it is */
    uint32_t mtu;           /* the interface's */
    uint32_t datagram_size; /* the payload of each UDP datagram that it has joined, or 0 */
};

/* Starts on a frame, which must stay in place until its last segment is written. */
void hg_segmenter_start(struct hg_segmenter *segmenter, const uint8_t *frame, uint32_t length,
                        struct hg_offloads offloads);

static inline bool hg_segmenter_has_more(const struct hg_segmenter *segmenter)
{
    return segmenter->at < segmenter->length;
}

uint32_t hg_segmenter_next_length(const struct hg_segmenter *segmenter);

/*
 * Writes the next segment, and moves on. room must hold the repeated headers. A segment that is longer than
 * room is cut, and its checksums are not completed.
 */
void hg_segmenter_write(struct hg_segmenter *segmenter, uint8_t *segment, uint32_t room);

void hg_segmenter_skip(struct hg_segmenter *segmenter);
