/* The ledger in Prometheus's text format. */
#pragma once

#include <event2/buffer.h>
#include <jansson.h>

/* Appends every metric of the ledger to output. Any thread may call it. */
void hg_prometheus_write(json_t *ledger, struct evbuffer *output);
