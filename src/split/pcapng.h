/* Reads pcapng, which libpcap does only if all interfaces share a link type and a snap length. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "savefile/format.h"
#include "savefile/record.h"

struct hg_pcapng_interface {
    uint16_t link_type;
    uint32_t snaplen;
    uint64_t ticks_per_second, offset_seconds;
};

/* Starts out zeroed but for file. */
struct hg_pcapng {
    FILE *file;
    const char *problem; /* why the last call failed */
    bool swapped;
    uint8_t *body; /* of the last block */
    size_t room;
    struct hg_pcapng_interface *interfaces; /* of the present section */
    size_t interface_count;
};

/* Returns 1 and a record that lasts until the next call, 0 at the end, or -1. */
int hg_pcapng_next(struct hg_pcapng *pcapng, struct hg_record *record);

/* Frees what the reader holds, but leaves its file open. */
void hg_pcapng_free(struct hg_pcapng *pcapng);
