/* Whether the NICs' RSS gives each lcore its own share of the traffic. */
#pragma once

#include <stdio.h>

#include <jansson.h>

/* Prints the symptom and its likely cause if it does not. hg_sample_extend must have been over the ledger. */
void hg_print_poor_spread(FILE *out, const json_t *ledger);
