/* The thread that writes the history. Nobody waits for it: what it cannot keep up with is counted. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "packet/packet.h"
#include "record/message_queue.h"

struct hg_history;

/* Returns a history that is off, and has no thread yet. */
struct hg_history *hg_history_create(unsigned lcores);

/* Checks that the file can be used. A full or failing disk is no error. Returns 0 or -1. */
int hg_history_check(const char *path, uint64_t size, struct hg_error *error);

/* Names the file, or NULL for off. It touches no disk. Only the control thread may call it. */
void hg_history_configure(struct hg_history *history, const char *path, uint64_t size);

/* Returns the lcores' queues of struct hg_connection_record, or NULL while it is off. For the same thread. */
struct hg_message_queue *hg_history_queues(const struct hg_history *history);

/* Records an event with the present time, and takes over its fields. Any thread may call it. */
void hg_history_add(struct hg_history *history, const char *event, json_t *fields);

/*
 * Shunts can come by the million. This counts such an event as skipped and returns true if many wait already,
 * so that they crowd out no others.
 */
bool hg_history_skips_bulk_event(struct hg_history *history);

/* Returns the fields that name a tuple's addresses and ports. */
json_t *hg_history_ends(const struct hg_tuple *tuple);

/* Returns the value of "proto", as Suricata writes it. */
json_t *hg_history_protocol(uint8_t protocol);

/* Returns the ledger's "history". Any thread may call it. */
json_t *hg_history_stats(struct hg_history *history);

/* Waits a little for the last records to be written, and frees the history unless the disk is stuck. */
void hg_history_close(struct hg_history *history);
