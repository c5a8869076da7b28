/* Converts connections and host pairs from and to the JSON of commands. Any thread may call these. */
#pragma once

#include <jansson.h>

#include "flow/signature.h"

/* If a request gives only one port, the other is assumed to be this ephemeral one. */
#define HG_ASSUMED_PORT 49152

struct hg_endpoints {
    struct hg_kept_tuple kept;
    unsigned ports_given; /* 0, 1 or 2 */
    bool protocol_given;  /* if not, it is TCP */
};

/* Reads the request's source, destination, their ports and protocol. Returns 0 or -1. */
int hg_endpoints_read(const json_t *request, struct hg_endpoints *endpoints, struct hg_error *error);

/* Returns a new JSON object with the fields that hg_endpoints_read reads. */
json_t *hg_endpoints_json(const struct hg_tuple *tuple, bool with_protocol);
