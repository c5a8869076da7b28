/* The bytes of a file or a pipe, decompressed if need be. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include <pcap/pcap.h>
#include <zlib.h>

#include "base/error.h"

/* Large enough that system calls hardly count, and small enough to stay in the cache. */
#define HG_STREAM_BUFFER (128u << 10)

struct hg_stream {
    const char *name; /* for messages */
    int descriptor;
    struct stat status;
    FILE *file; /* whoever takes it over sets this to NULL */

    /* The first bytes, which the caller may look at and change before it reads them from file. */
    uint8_t head[sizeof(struct pcap_file_header)];
    size_t head_size, head_read;

    gzFile zip;
    struct archive *archive; /* NULL unless the bytes from zip need more decompressing */
    uint8_t *archive_input;
    size_t archive_pending;
    bool archive_failed;
    char buffer[HG_STREAM_BUFFER];
};

/* Opens path, or standard input for "-". *stream must be all zero, and be closed even if this returns -1. */
int hg_stream_open(struct hg_stream *stream, const char *path, struct hg_error *error);

/* Returns -1 with an error if reading or decompressing has failed, and otherwise 0. */
int hg_stream_check(const struct hg_stream *stream, uint64_t frames_read, struct hg_error *error);

/* How many bytes of the file itself have been read. */
off_t hg_stream_offset(const struct hg_stream *stream);

/* Closes the file and the decompressors. */
void hg_stream_close(struct hg_stream *stream);
