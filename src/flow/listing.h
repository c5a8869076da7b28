/* Lists connections from outside the worker that owns them. */
#pragma once

#include "flow/table.h"

typedef void hg_flow_visitor(void *context, const struct hg_flow *flow);

/*
 * Calls visit with a copy of each open connection that reaches a sensor, and with some more than once. Any
 * thread may call it. It reads the whole table, which can take a second.
 */
void hg_flows_list_open(const struct hg_flows *flows, hg_flow_visitor *visit, void *context);
