/* The lines of status, and of the splitter's summary, that say what headgate could not see into. */
#pragma once

#include <stdio.h>

#include <jansson.h>

/* Prints the ledger's member "unseen", and nothing if all its counts are 0. */
void hg_print_unseen(FILE *out, const json_t *unseen);
