/* Where headgate-gen's frames come from: the traffic model, or a capture. */
#pragma once

#include <pcap/pcap.h>

#include "base/error.h"
#include "gen/traffic.h"

/* Longer than headgate takes, so that its limit can be tried. */
#define HG_LONGEST_REPLAYED 16000

struct hg_source {
    struct hg_traffic traffic;
    unsigned longest; /* no frame is longer */
    const char *path; /* NULL for the model */
    pcap_t *capture;
    uint64_t loops, frames; /* loops still to start, and frames read in this one */
};

/* Sets up a source of synthetic traffic. */
void hg_source_model(struct hg_source *source, const struct hg_traffic_options *options);

/* Sets up a source that replays a capture loops times. Returns 0 or -1. */
int hg_source_replay(struct hg_source *source, const char *path, uint64_t loops, struct hg_error *error);

/* Closes the capture, if one is open. */
void hg_source_close(struct hg_source *source);

/*
 * Writes the next frames, at most HG_TRAFFIC_BURST. The buffers must have been zeroed once, and used only by
 * this source since. Returns 1 if it filled them all. Otherwise it lowers count, and returns 0 at the end of
 * the capture or -1 on error.
 */
int hg_source_fill(struct hg_source *source, uint8_t *const frames[], uint16_t lengths[], unsigned *count,
                   struct hg_error *error);
