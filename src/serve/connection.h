/* A connection or a pair of hosts, as the command line names it. */
#pragma once

#include <jansson.h>

#include "base/prefix.h"

/*
 * Reads SRC[:PORT] DST[:PORT] [PROTO], followed by NULL, into the members of a request. Returns NULL on
 * error. IPv6 with a port is [ADDRESS]:PORT.
 */
json_t *hg_connection_parse(char *const words[], struct hg_error *error);

/* Reads the HOST of history and flows: an IP address or a prefix. Returns 0 or -1. */
int hg_host_parse(const char *text, struct hg_prefix *host, struct hg_error *error);
