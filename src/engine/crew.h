/* Sets the forwarding lcores up for their part in the plan. */
#pragma once

#include "engine/engine.h"

/* Once the ports have started. Returns 0 or -1. */
int hg_crew_create(struct hg_engine *engine, const struct hg_config *config, struct hg_error *error);
void hg_crew_destroy(struct hg_crew *crew);
