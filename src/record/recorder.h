/*
 * One lcore's part in the history and in captures. It also counts what each connection loses, which costs
 * something only when a frame is lost. Only that lcore may call these functions, unless one says otherwise.
 */
#pragma once

#include <headgate/ledger.h>

#include "buffer/arrival.h"
#include "flow/signature.h"
#include "record/connection.h"
#include "record/losses.h"
#include "record/recording.h"

/* Each kind of record has a budget of its own, so that a flood of one kind crowds out no other. */
enum hg_budget { HG_BUDGET_OPENING, HG_BUDGET_ESTABLISHED, HG_BUDGET_LOG_RULES, HG_BUDGET_COUNT };

struct hg_recorder {
    const struct hg_recording *recording; /* this and the parser are the present snapshot's */
    const struct hg_parser *parser;
    struct hg_secret secret;
    unsigned lcore;
    uint64_t next_record_at[HG_BUDGET_COUNT];
    struct hg_losses losses;
};

/* A message in a history queue. The texts follow, each with its NUL, and empty if it does not apply. */
enum hg_record_text {
    HG_TEXT_GROUP,
    HG_TEXT_SENSOR,
    HG_TEXT_EARLIER_SENSOR,
    HG_TEXT_RULE_ORIGIN,
    HG_TEXT_RULE,
    HG_TEXT_COUNT
};

struct hg_connection_record {
    uint64_t time;
    const char *reason;
    struct hg_connection connection;
    char texts[];
};

/* A frame in a buffer, or a parked copy of one. */
struct hg_frame_view {
    const uint8_t *bytes;
    uint32_t length;
    const struct hg_stamp *stamp; /* NULL if it has none */
};

/*
 * A later fragment or a trimmed frame may not show its connection, so the worker notes that in the headroom.
 * Nothing marks the note as valid: it is believed if its signature agrees with the frame's tag.
 */
static inline struct hg_connection *hg_noted_connection(const struct rte_mbuf *frame)
{
    return (struct hg_connection *)(hg_stamp_of(frame) + 1);
}

static inline struct hg_frame_view hg_view_of(const struct rte_mbuf *frame)
{
    return (struct hg_frame_view){rte_pktmbuf_mtod(frame, const uint8_t *), frame->data_len,
                                  hg_is_stamped(frame) ? hg_stamp_of(frame) : NULL};
}

/* The recorder may be NULL. */
static inline bool hg_is_capturing(const struct hg_recorder *recorder)
{
    return recorder && unlikely(recorder->recording != NULL) && recorder->recording->capture_count;
}

/* Counts a record that cannot be made, if the history is on. */
static inline void hg_skip_record(struct hg_recorder *recorder)
{
    if (recorder->recording && recorder->recording->history)
        recorder->recording->history[recorder->lcore].skipped++;
}

/* Takes one record out of a budget. If there is none left, it counts the record as skipped. */
static inline bool hg_spend_budget(struct hg_recorder *recorder, enum hg_budget budget, uint64_t now)
{
    /* What was not used in the last ten seconds can be used at once. */
    static const uint64_t intervals[HG_BUDGET_COUNT] = {[HG_BUDGET_OPENING] = HG_SECOND / 1000,
                                                        [HG_BUDGET_ESTABLISHED] = HG_SECOND / 20000,
                                                        [HG_BUDGET_LOG_RULES] = HG_SECOND / 2000};
    uint64_t *next = &recorder->next_record_at[budget];
    if (*next > now + 10 * HG_SECOND) {
        hg_skip_record(recorder);
        return false;
    }
    *next = RTE_MAX(*next, now) + intervals[budget];
    return true;
}

/* Sends a record to the history, which must be on. The caller has spent the budget for it. */
void hg_record_connection(struct hg_recorder *recorder, const struct hg_connection *connection,
                          const struct hg_fate *fate);

/* Counts, records and captures a tagged frame that is about to be dropped. */
void hg_record_group_drop(struct hg_recorder *recorder, const struct rte_mbuf *frame,
                          enum hg_group_drop reason, uint64_t now);

/* The same for the parked copies of one connection. */
void hg_record_parked_drop(struct hg_recorder *recorder, const struct hg_frame_view frames[], unsigned count,
                           unsigned sensor, bool has_budget, uint64_t now);

/* The same for a frame that has no sensor yet. */
void hg_record_input_drop(struct hg_recorder *recorder, const struct rte_mbuf *frame,
                          enum hg_input_drop reason, uint64_t now);
