/* Random rules and packets, and a plain reading of them that shares no code with src/filter. */
#pragma once

#include <stdio.h>

#include "filter/rules.h"

#define MODEL_LISTS 3
#define MODEL_ENTRIES 12

enum model_word { FROM, TO, HOST, BETWEEN, SPORT, DPORT, PORT, PROTO, VLAN, ETHERTYPE, BPF, WORD_COUNT };

struct model {
    bool prefers_lists; /* for half of all ends */
    uint64_t random;
    unsigned spread; /* how many values an address's byte takes: the fewer, the more rules overlap */
    struct hg_prefix lists[MODEL_LISTS + 1][MODEL_ENTRIES];
};

struct model_condition {
    enum model_word word;
    struct hg_prefix prefixes[2]; /* without a width or a list: any */
    unsigned lists[2];
    unsigned low, high; /* for PROTO, the value and mask; for BPF, the length to exceed */
};

struct model_rule {
    bool drops, classbench;
    unsigned count;
    struct model_condition conditions[WORD_COUNT];
};

struct model_packet {
    struct hg_packet packet;
    uint32_t length;
    uint8_t addresses[2 * HG_IPV6], macs[2 * HG_MAC];
};

/* Also writes the lists, to the files "1" and on. */
void model_start(struct model *model, uint64_t seed, unsigned spread);

/* Writes the rule's line. It has no condition outside words, which has a bit for each. */
void model_make_rule(struct model *model, unsigned words, struct model_rule *rule, FILE *file);

/* The packet is random, then bent towards the rule. */
void model_make_packet(struct model *model, const struct model_rule *aim, struct model_packet *packet);

bool model_matches(const struct model *model, const struct model_rule *rule,
                   const struct model_packet *packet);
bool model_needs_frame(const struct model_rule *rule);
