/* headgatectl shunt list, which holds one page of the shunts at a time. */
#pragma once

#include "ctl/client.h"

/* Prints every shunt to standard output, as a table or as one JSON object. Returns 0 or -1. */
int hg_print_shunts(struct hg_ctl_client *client, bool as_json, struct hg_error *error);
