/* The lcores' side of headgatectl capture. Call these on the recorder's lcore, while hg_is_capturing. */
#pragma once

#include "record/recorder.h"

/* What one client has asked for. It does not change while lcores use it. */
struct hg_live_capture {
    struct hg_message_queue *queues; /* one for each lcore, of struct hg_captured */
    struct bpf_insn *filter;         /* NULL for every frame */
    bool filter_reads_tags, only_dropped;
};

/* Copies the frame for each capture that wants it. */
void hg_capture_frame(struct hg_recorder *recorder, const struct hg_frame_view *frame,
                      const struct hg_fate *fate);

/* The same for tagged frames that have entered their sensors' queues. Some may be NULL. */
void hg_capture_delivered(struct hg_recorder *recorder, struct rte_mbuf *const frames[], unsigned count);
