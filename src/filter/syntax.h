/* From a line to a rule. The functions return 0 or -1. */
#pragma once

#include "filter/lists.h"
#include "filter/rule.h"

/* Where a line comes from, and where its lists and notices go. */
struct hg_syntax {
    const char *path;
    const struct hg_home *home;
    enum hg_link link;
    struct hg_lists *lists;
    struct hg_notices *notices;
    bool flags_noticed;
};

/* The link for which bpf is compiled. libpcap filters little or nothing on the others, so they pass for
 * Ethernet. */
enum hg_link hg_bpf_link(enum hg_link link);

/* Fills in a rule that has no conditions yet, and cuts the line up. The rule may own a bpf program after. */
int hg_parse_rule(struct hg_syntax *syntax, char *line, struct hg_rule *rule, struct hg_error *error);

/* The same for what follows an '@'. */
int hg_parse_classbench(struct hg_syntax *syntax, char *line, struct hg_rule *rule, struct hg_error *error);

/* Reads a port range, and refuses one that is reversed. */
int hg_parse_span(const char *low, const char *high, struct hg_span *span, struct hg_error *error);

/* Refuses a rule that can never match. */
int hg_check_rule(const struct hg_rule *rule, struct hg_error *error);
