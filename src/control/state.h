/*
 * Keeps drains and shunts over a restart, as the keys "drain IDENTITY" and "shunt ..." of a journal. For the
 * control thread. While no state is open, nothing is kept.
 */
#pragma once

#include "control/control.h"
#include "control/journal.h"

/* Makes the configuration's folder, and claims the file in it. Returns NULL on error. */
struct hg_state *hg_state_claim(const struct hg_config *config, struct hg_error *error);

/* At the start, once the sensors are there: puts what the file holds into effect, and keeps it up to date. */
void hg_state_restore(struct hg_control *control);

/* For a reload: has the journal's thread move the drains and shunts to the claimed file. */
void hg_state_move(struct hg_control *control, struct hg_state *next);

/* Finishes writing, and gives up the claim. It accepts NULL. */
void hg_state_close(struct hg_state *state);

/* Keeps a key until its expiry, which is 0 to forget it. */
void hg_state_keep(struct hg_control *control, struct hg_journal_record record);

/* Starts or ends a sensor's drain, and keeps that. The caller holds the control lock, and then publishes. */
void hg_set_draining(struct hg_control *control, struct hg_sensor_entry *entry, bool draining);

/* Returns a token for all that has been kept so far. */
uint64_t hg_state_token(const struct hg_state *state);

/* Whether a crash would lose nothing up to the token, or waiting is of no use. */
bool hg_state_is_past(const struct hg_state *state, uint64_t token);

/* Returns why changes cannot be written at present, or NULL. Any thread may call it under the control lock.
 */
const char *hg_state_fault(const struct hg_state *state);
