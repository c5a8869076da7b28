/* The status, live. */
#pragma once

#include "ctl/client.h"

/* Runs until q, SIGINT or SIGTERM, and outlasts a restart of the primary. Returns 0 or -1. */
int hg_top(struct hg_ctl_client *client, struct hg_error *error);
