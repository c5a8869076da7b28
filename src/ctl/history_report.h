/* Chooses, among the lines that a search has found, those that concern a host. */
#pragma once

#include <stdbool.h>

#include "ctl/history_search.h"

/* Prints the records on standard output. host is as the user wrote it, or NULL for every record. */
void hg_history_report(struct hg_history_search *search, const char *host, bool as_json);
