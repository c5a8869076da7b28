/* Connections and host pairs as requests and answers name them. */
#pragma once

#include <jansson.h>

#include "flow/signature.h"

struct hg_endpoints {
    struct hg_kept_tuple kept;
    unsigned ports_given; /* 0, 1 or 2. One that is missing beside the other is taken as a client's. */
    bool protocol_given;  /* if not, it is TCP */
};

/* From the request's source, destination, their ports and protocol. Returns 0 or -1. */
int hg_endpoints_read(const json_t *request, struct hg_endpoints *endpoints, struct hg_error *error);

/* A new object with the same fields. */
json_t *hg_endpoints_json(const struct hg_tuple *tuple, bool with_protocol);
