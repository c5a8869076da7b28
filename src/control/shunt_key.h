/*
 * A shunt as a key of the state file: "shunt ADDRESS ADDRESS PROTOCOL PORT PORT GROUP". A pair of hosts has
 * the protocol 0, and a shunt for all groups has an empty name. Any thread may call these.
 */
#pragma once

#include "control/journal_file.h"
#include "flow/signature.h"

/* Writes the key. A shunt must be removed with its ends in the order in which it was added. */
void hg_shunt_key_format(char key[HG_JOURNAL_KEY_SIZE], const struct hg_kept_tuple *ends, const char *group);

/* Reads a key. Returns the name of the group, which points into it, or NULL if it is no shunt's. */
const char *hg_shunt_key_parse(const char *key, struct hg_kept_tuple *ends);
