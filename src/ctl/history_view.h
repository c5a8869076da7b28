/* The records of a history as sentences. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include <jansson.h>

/* A record's time in nanoseconds since 1970, or 0 if it has none. */
uint64_t hg_record_time(const json_t *record);

/* Prints one record on a line, with its local time, and then the remark. */
void hg_print_record(FILE *out, const json_t *record, const char *remark);
