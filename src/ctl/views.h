/* Replies as people read them. */
#pragma once

#include <stdio.h>

#include <jansson.h>

typedef void hg_view_fn(FILE *out, json_t *result);

/* Of a ledger that hg_sample_extend has been over. Its first paragraph says whether all is well. */
void hg_view_status(FILE *out, json_t *ledger);

/* How the lines of that paragraph begin when something is wrong now. */
#define HG_ALARM "!! "

/* These print the results of explain, rules, flows, shunt list and reload. */
void hg_view_explanation(FILE *out, json_t *result);
void hg_view_rules(FILE *out, json_t *result);
void hg_view_flows(FILE *out, json_t *result);
void hg_view_shunts(FILE *out, json_t *result);
void hg_view_reload(FILE *out, json_t *result);

/* Prints the result of ports, with a paragraph for each. */
void hg_view_ports(FILE *out, json_t *result);

/* Prints the result's "text" member unchanged. */
void hg_view_text(FILE *out, json_t *result);

/* Prints any result as indented JSON. */
void hg_view_json(FILE *out, json_t *result);
