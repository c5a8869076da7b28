/* One capture file that is being written, as pcap or pcapng. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "savefile/record.h"

struct hg_output {
    char *path;
    FILE *file; /* unbuffered: records gather in buffer */
    bool created;
    int failure; /* the errno of the first write that failed, or 0 */
    uint64_t frames, bytes;
    size_t used;
    /* Kept small: larger writes take large pages of the page cache, which virtual machines supply slowly. */
    char buffer[16 << 10];
};

/* tick is the nanoseconds in one unit of the time stamps: 1 or 1,000. */
void hg_output_pcap_header(struct hg_output *output, uint32_t link_field, unsigned tick);
void hg_output_pcap_record(struct hg_output *output, const struct hg_record *record, unsigned tick);

/* Interfaces are numbered from 0 as they are written, and have time stamps in nanoseconds. */
void hg_output_pcapng_header(struct hg_output *output);
void hg_output_pcapng_interface(struct hg_output *output, uint16_t link_type);

/* comment is UTF-8, or NULL. */
void hg_output_pcapng_record(struct hg_output *output, const struct hg_record *record, uint32_t interface,
                             const char *comment);

/* Writes out what has gathered. */
void hg_output_flush(struct hg_output *output);

/* Writes out what has gathered, and closes the file if it is open. */
void hg_output_close(struct hg_output *output);
