/* The inside of a rule set. */
#pragma once

#include "filter/lists.h"
#include "filter/table.h"

/* Each has its tables. The first is for frame rules that name no IP address. */
enum { HG_FAMILY_ANY, HG_FAMILY_IPV4, HG_FAMILY_IPV6, HG_FAMILY_COUNT };

static const enum hg_width hg_families[HG_FAMILY_COUNT] = {HG_NO_ADDRESS, HG_IPV4, HG_IPV6};

/* What frame rules look for, by its last two bytes. A frame that has none of these can skip their tables. */
enum hg_mark { HG_MARK_VLAN = 1, HG_MARK_TYPE = 2, HG_MARK_MAC = 4 };

/* The rules that require the same lists on the same sides, and that either all need a frame or do not. */
struct hg_list_group {
    struct hg_required_lists lists;
    bool for_frames;
    uint32_t rule_count;
    const struct hg_rule **rules; /* in order */
    /* The rules' other conditions, by family. NULL if the rules are so few that they are tried in turn. */
    struct hg_rule_table *tables;
    const struct hg_list_group *next; /* of those that are found through the same list */
};

/* The groups to try for an address in one list: for tuples and for frames, and by the address's side. */
struct hg_list_rules {
    const struct hg_list_group *first[2][2];
};

struct hg_rules {
    enum hg_link bpf_link; /* what the bpf programs are compiled for */
    uint32_t count;
    struct hg_rule *all;
    struct hg_lists lists;
    struct hg_notices notices;
    bool need_frames;
    struct hg_rule_shunts shunts;
    bool *logs; /* see hg_rules_logs */
    uint64_t checksum;

    /* Each of these is a rule's verdict, or that of no match if there is no such rule. */
    uint32_t first_pass_by_transport; /* the first pass rule that reads ports or the protocol */
    uint32_t last_verdict;            /* the first rule without conditions */

    /* From hg_rules_compile. Arrays of two are for tuples, then for frames. */
    struct hg_rule_table tables[2][HG_FAMILY_COUNT];
    bool use_lists[2];
    struct hg_list_group *list_groups;
    size_t list_group_count;
    struct hg_list_rules *by_list;
    const struct hg_rule *first_bpf;
    bool bpf_uses_lists;
    bool use_vlans, use_types; /* in the tables */
    uint8_t all_marks;
    uint8_t *marks; /* enum hg_mark, for each 16-bit value */
};

/* Undoes hg_rules_compile, or any part of it. */
void hg_rules_free_tables(struct hg_rules *rules);

/* Fills in list_groups, still without tables, and by_list and use_lists. */
void hg_rules_group_by_lists(struct hg_rules *rules);
