/*
 * A thread that reads the ledger each second. It logs when loss begins and ends, and gives the history the
 * counts. It is not the history's own thread, so that a slow disk does not silence the log.
 */
#pragma once

#include "history/writer.h"
#include "serve/exporters.h"

struct hg_loss_watch;

/* Starts the thread, which counts from zero. */
struct hg_loss_watch *hg_loss_watch_start(hg_ledger_fn *ledger, void *context, struct hg_history *history);

/* Reads the ledger a last time, ends the thread and frees the watch. The caller must hold no lock. */
void hg_loss_watch_stop(struct hg_loss_watch *watch);
