/* The records of a history as sentences. */
#pragma once

#include <stdio.h>

#include <jansson.h>

/* Prints one record on a line, with its local time. */
void hg_print_record(FILE *out, const json_t *record);
