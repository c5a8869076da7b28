/* One capture in pcap or pcapng, compressed or not, from a file or a pipe. */
#pragma once

#include "split/pcapng.h"
#include "split/stream.h"

struct hg_reader {
    pcap_t *pcap; /* NULL for pcapng */
    struct hg_pcapng pcapng;
    uint32_t link_field; /* of a pcap file's header: the link type, and above it what is known of the FCS */
    unsigned tick;       /* nanoseconds in one unit of the time stamps */
    uint64_t frames;

    /* What hg_reader_advance found: 1 for a record, 0 for the end, or -1 for a failure. */
    int state;
    bool is_ahead; /* hg_reader_open has already read what the first call is to find */
    struct hg_record record;
    struct hg_error failure;
    struct hg_stream stream;
};

/*
 * Opens a capture, which one thread may then read. path is "-" for standard input. It reads pcapng as far as
 * its first frame, so that the interfaces before that are known. Returns NULL on error.
 */
struct hg_reader *hg_reader_open(const char *path, struct hg_error *error);

/* Moves to the next record, which lasts until the next call. Returns the new state. */
int hg_reader_advance(struct hg_reader *reader);

/* Gives the link type of an interface that is known so far. Returns false past the last. */
bool hg_reader_link_type(const struct hg_reader *reader, size_t interface, uint16_t *link_type);

/* Closes the capture and frees the reader. */
void hg_reader_close(struct hg_reader *reader);
