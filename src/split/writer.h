/* One pcap file for each sensor, with the input's link type and time resolution. */
#pragma once

#include "split/reader.h"

struct hg_output {
    char *path;
    FILE *file; /* unbuffered: records gather in buffer */
    bool created;
    uint64_t frames, bytes;
    size_t used;
    /* Kept small: larger writes take large pages of the page cache, which virtual machines supply slowly. */
    char buffer[16 << 10];
};

struct hg_writer {
    unsigned count, tick;
    struct hg_error failure; /* the first; its status is HG_DONE until then */
    struct hg_output outputs[];
};

/* Opens every file before it empties any, so that a refusal leaves the files as they were. NULL on error. */
struct hg_writer *hg_writer_open(const struct hg_config *config, const struct hg_reader *reader,
                                 struct hg_error *error);

/* Appends the record to the sensor's file. A write that fails sets writer->failure. */
void hg_writer_put(struct hg_writer *writer, unsigned sensor, const struct hg_record *record);

/* Closes the files. Returns -1 if any of them lacks something that it was given. */
int hg_writer_finish(struct hg_writer *writer, struct hg_error *error);

/* Frees the writer. Call hg_writer_finish first. */
void hg_writer_free(struct hg_writer *writer);
