/* Replies as people read them. */
#pragma once

#include <stdio.h>

#include <jansson.h>

#include "ctl/table.h"

typedef void hg_view_fn(FILE *out, json_t *result);

/* Of a ledger that hg_sample_extend has been over. Its first paragraph says whether all is well. */
void hg_view_status(FILE *out, json_t *ledger);

/* How the lines of that paragraph begin when something is wrong now. */
#define HG_ALARM "!! "

/* These print the results of explain, rules, flows and reload. */
void hg_view_explanation(FILE *out, json_t *result);
void hg_view_rules(FILE *out, json_t *result);
void hg_view_flows(FILE *out, json_t *result);
void hg_view_reload(FILE *out, json_t *result);

/* Adds a row's two ends and its protocol as three cells, in the form that explain and shunt take. */
void hg_table_connection(struct hg_table *table, const json_t *row);

/* Prints the result of ports, with a paragraph for each. */
void hg_view_ports(FILE *out, json_t *result);

/* Prints the result's "text" member unchanged. */
void hg_view_text(FILE *out, json_t *result);

/* Prints any result as indented JSON. */
void hg_view_json(FILE *out, json_t *result);
