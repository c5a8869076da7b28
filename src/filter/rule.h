/* One rule, as it was written. */
#pragma once

#include <pcap/pcap.h>

#include "filter/ranges.h"
#include "filter/rules.h"

enum { HG_SOURCE, HG_DESTINATION };

/* The conditions that a rule can have. */
enum hg_condition {
    HG_IF_FROM,
    HG_IF_TO,
    HG_IF_HOST,
    HG_IF_BETWEEN,
    HG_IF_SPORT,
    HG_IF_DPORT,
    HG_IF_PORT,
    HG_IF_PROTO,
    HG_IF_VLAN,
    HG_IF_ETHERTYPE,
    HG_IF_BPF,
    HG_CONDITION_COUNT,
};

/* The bits of from, to, host and between, among a rule's conditions. */
#define HG_ADDRESS_CONDITIONS ((1u << HG_IF_SPORT) - 1)

/* An address, a prefix or a list; all zero for any. */
struct hg_end {
    struct hg_prefix prefix;
    uint32_t list;
};

struct hg_span {
    uint16_t low, high;
};

#define HG_ANY_PORT ((struct hg_span){0, UINT16_MAX})
#define HG_END_COUNT 5

struct hg_rule {
    char *text, *origin;
    uint32_t verdict, shunt;
    uint16_t conditions; /* a bit for each enum hg_condition */
    uint16_t vlan, ethertype;
    uint8_t protocol, protocol_mask;
    struct hg_end ends[HG_END_COUNT]; /* from, to, host, and the two of between */
    struct hg_span ports[3];          /* sport, dport, port */
    struct bpf_program bpf;
    bool bpf_reads_tags, logs;
    const struct hg_rule *next; /* in the chain of bpf rules */
};

/* From or to, host and one end of between can each name a list for the same side. */
#define HG_LISTS_PER_SIDE 3

/* The lists that must hold the source and the destination. Each side's are in falling order, and then 0. */
struct hg_required_lists {
    uint32_t of_side[2][HG_LISTS_PER_SIDE];
};

/* A rule with host, between and port each fixed to one direction. Each variant becomes a row. */
struct hg_rule_variant {
    struct hg_prefix ips[2], macs[2];
    struct hg_span ports[2];
    struct hg_required_lists lists;
};

/* Each of host, between and port can match in two directions. */
#define HG_MAX_VARIANTS 8

static inline bool hg_span_holds(struct hg_span span, uint16_t port)
{
    return port >= span.low && port <= span.high;
}

static inline bool hg_rule_has(const struct hg_rule *rule, enum hg_condition condition)
{
    return rule->conditions >> condition & 1;
}

static inline bool hg_rule_has_ports(const struct hg_rule *rule)
{
    return hg_rule_has(rule, HG_IF_SPORT) || hg_rule_has(rule, HG_IF_DPORT) || hg_rule_has(rule, HG_IF_PORT);
}

/* The first of its prefixes that has this width, or NULL. */
const struct hg_prefix *hg_rule_prefix(const struct hg_rule *rule, enum hg_width width);

/* The first list that it names, or 0. */
uint32_t hg_rule_list(const struct hg_rule *rule);

/* Returns whether only IP packets can match the rule. */
bool hg_rule_needs_ip(const struct hg_rule *rule);

/* Returns whether the rule has a MAC, VLAN, EtherType or bpf condition. */
bool hg_rule_needs_frame(const struct hg_rule *rule);

/*
 * Fills in the distinct variants and returns their number, which is 0 if the conditions contradict each
 * other.
 */
unsigned hg_rule_variants(const struct hg_rule *rule, struct hg_rule_variant variants[HG_MAX_VARIANTS]);

/* What a rule is tried on. frame is NULL for a rule that needs none. */
struct hg_subject {
    const struct hg_tuple *tuple;
    const struct hg_frame *frame;
    const struct hg_frame *tagged, *untagged; /* the frame as bpf rules see it; set only for those */
    const struct hg_holder *holders[2];       /* the lists that hold each side's address */
};

/* Returns whether the subject's addresses are in all of these lists. */
bool hg_lists_hold(const struct hg_required_lists *lists, const struct hg_subject *subject);

/* Tries one rule directly, without a table. */
bool hg_rule_matches(const struct hg_rule *rule, const struct hg_subject *subject);
