/* A connection or a pair of hosts, as the command line names it. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/*
 * Reads SRC[:PORT] DST[:PORT] [PROTO], followed by NULL, into the members of a request. Returns NULL on
 * error. IPv6 with a port is [ADDRESS]:PORT.
 */
json_t *hg_connection_parse(char *const words[], struct hg_error *error);
