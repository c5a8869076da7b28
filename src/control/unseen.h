/* The ledger's part on what headgate could not see into. The splitter's summary is made from it too. */
#pragma once

#include <jansson.h>

#include "datapath/unseen_stats.h"

/* Sums the lcores' counts, and returns a new object. */
json_t *hg_unseen_json(const struct hg_unseen_stats *const lcores[], unsigned count);
