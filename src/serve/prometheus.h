/* The ledger in Prometheus's text format. */
#pragma once

#include <stdbool.h>

#include <event2/buffer.h>
#include <jansson.h>

/* Appends the metric with this number, counted from 0, and returns whether there are more. */
bool hg_prometheus_write(json_t *ledger, unsigned number, struct evbuffer *output);
