/* One file for each sensor: pcap while the captures have one link type, and otherwise pcapng. */
#pragma once

#include "config/config.h"
#include "savefile/output.h"
#include "split/merge.h"

struct hg_writer {
    const struct hg_config *config;
    const struct hg_capture_merge *captures;
    unsigned count, tick;
    uint32_t link_field;     /* for the header of a pcap file */
    struct hg_error failure; /* the first; its status is HG_DONE until then */
    struct hg_output *outputs;

    /* In pcapng, each link type is an interface. */
    unsigned link_type_count;
    uint16_t link_types[UINT16_MAX + 1];
};

/* Opens every file before it empties any, so that a refusal leaves the files as they were. NULL on error. */
struct hg_writer *hg_writer_open(const struct hg_config *config, const struct hg_capture_merge *captures,
                                 struct hg_error *error);

/*
 * Appends the record to the sensor's file. If it brings a second link type, the files so far are first
 * rewritten as pcapng. A write that fails sets writer->failure.
 */
void hg_writer_put(struct hg_writer *writer, unsigned sensor, const struct hg_record *record);

/* Closes the files. Returns -1 if any of them lacks something that it was given. */
int hg_writer_finish(struct hg_writer *writer, struct hg_error *error);

/* Frees the writer. Call hg_writer_finish first. */
void hg_writer_free(struct hg_writer *writer);
