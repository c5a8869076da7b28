/* headgatectl shunt add -, which reads shunts from standard input. */
#pragma once

#include "ctl/client.h"

/*
 * Sends each line as soon as it has come, with the "seconds" and "group" of terms, until the input ends. A
 * bad line is reported and skipped. Returns 0, or -1 if any line was skipped or the primary stayed away.
 */
int hg_send_shunt_lines(struct hg_ctl_client *client, const json_t *terms, struct hg_error *error);
