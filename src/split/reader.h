/* A capture in pcap or pcapng, gzipped or not, from a file or a pipe. */
#pragma once

#include <sys/stat.h>

#include <pcap/pcap.h>
#include <zlib.h>

#include "split/offline.h"

/* Large enough that system calls hardly count, and small enough to stay in the cache. */
#define HG_STREAM_BUFFER (128u << 10)

struct hg_reader {
    const char *name; /* for messages */
    int descriptor;
    struct stat status;
    gzFile zip;
    pcap_t *pcap;
    enum hg_link link;
    unsigned tick; /* nanoseconds in one unit of the time stamps */
    uint64_t frames;
    char buffer[HG_STREAM_BUFFER];
};

/* Opens a capture, which one thread may then read. path is "-" for standard input. Returns NULL on error. */
struct hg_reader *hg_reader_open(const char *path, struct hg_error *error);

/* Returns 1 and a record that lasts until the next call, 0 at the end, or -1. */
int hg_reader_next(struct hg_reader *reader, struct hg_record *record, struct hg_error *error);

/* How much of the file has been read, from 0 to 100; -1 for a pipe. */
int hg_reader_percent(const struct hg_reader *reader);

/* Closes the capture and frees the reader. */
void hg_reader_close(struct hg_reader *reader);
