/* Shares the buffers out so that every queue can fill up at once without starving the inputs. */
#pragma once

#include "engine/engine.h"

/* Makes the pools, once the ports are planned. Returns 0 or -1. */
int hg_budget_create_pools(struct hg_engine *engine, const struct hg_config *config, struct hg_error *error);

/* Sets buffers_for_queues, once the ports have taken theirs. */
void hg_budget_settle(struct hg_engine *engine);

/* The pools on that node, or else the first. */
struct hg_pools hg_budget_pools_near(const struct hg_engine *engine, int socket);
