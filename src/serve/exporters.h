/* The ledger for Prometheus and for DPDK telemetry. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "base/error.h"

/* Returns a new reference to the ledger, as stats --json prints it. Any thread may call it. */
typedef json_t *hg_ledger_fn(void *context);

struct hg_metrics;

/* Serves /metrics on ADDR:PORT from the event loop. The process must ignore SIGPIPE. Returns NULL on error.
 */
struct hg_metrics *hg_metrics_open(struct event_base *events, const char *address, hg_ledger_fn *ledger,
                                   void *context, struct hg_error *error);

/* Closes the port and its connections. It accepts NULL. Only the event loop's thread may call it. */
void hg_metrics_close(struct hg_metrics *metrics);

/* Registers the /headgate/ commands with DPDK telemetry. Call it once, after the EAL has started. */
void hg_telemetry_register(hg_ledger_fn *ledger, void *context);
