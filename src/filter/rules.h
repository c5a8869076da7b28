/* A rule set: read and compiled on a control thread, then immutable and shared by every lcore. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "packet/home.h"
#include "packet/packet.h"

/* Rules in order: the -F addresses, the -T addresses, then the files. */
struct hg_rule_sources {
    char *const *from, *const *to, *const *files;
    size_t from_count, to_count, file_count;
    const struct hg_home *home;
    enum hg_link link; /* for bpf */
};

struct hg_rules;

/* Reads and checks the rules and their lists. Needs no EAL. Returns NULL on error. */
struct hg_rules *hg_rules_read(const struct hg_rule_sources *sources, struct hg_error *error);

/* Builds the tables, in private memory. Needs the EAL. Any one thread at a time may call it. Returns 0 or -1.
 */
int hg_rules_compile(struct hg_rules *rules, int socket, struct hg_error *error);

/* Frees a rule set that no lcore uses any more. It accepts NULL. */
void hg_rules_free(struct hg_rules *rules);

/* These describe the rules as they were written. An index must be below the count. */
uint32_t hg_rules_count(const struct hg_rules *rules);
const char *hg_rule_action(const struct hg_rules *rules, uint32_t index); /* "pass", "drop" or "shunt" */
const char *hg_rule_text(const struct hg_rules *rules, uint32_t index);
const char *hg_rule_origin(const struct hg_rules *rules, uint32_t index); /* "FILE:LINE", "-F" or "-T" */

/* For each rule, and then for no match, whether it ends in "log". It is NULL if none does. */
const bool *hg_rules_logs(const struct hg_rules *rules);

/* A checksum of the rules' text and of their lists' entries, which leaves out comments and files' places. */
uint64_t hg_rules_checksum(const struct hg_rules *rules);

/*
 * Finds the rules that a packet between the tuple's hosts could meet, up to the first that it is certain to
 * match. It stores the indexes of the first few, and returns how many there are in all.
 */
size_t hg_rules_candidates(const struct hg_rules *rules, const struct hg_tuple *tuple, bool knows_protocol,
                           uint32_t indexes[], size_t most);

/* Whether a bpf expression names VLANs, MPLS or PPPoE, and must therefore see a frame with its tags. */
bool hg_bpf_speaks_of_tags(const char *expression);

/* What the user should hear although the rules are good, such as skipped list entries; NULL past the last. */
const char *hg_rules_notice(const struct hg_rules *rules, size_t index);

/*
 * A verdict is twice the index of the rule that matched, plus 1 if it drops. No match is twice the count.
 * So the lower of two verdicts is the first match.
 */
static inline bool hg_verdict_drops(uint32_t verdict)
{
    return verdict & 1;
}

/* Returns the verdict of a pass rule at this index. One past the last rule stands for no match. */
static inline uint32_t hg_pass_verdict(uint32_t index)
{
    return 2 * index;
}

static inline uint32_t hg_verdict_rule(uint32_t verdict)
{
    return verdict >> 1;
}

/*
 * A shunt rule has the verdict of a pass rule. Its shunt says up to which point it passes: a number of
 * packets with payload, or this. Other rules have 0.
 */
#define HG_SHUNT_ENCRYPTED UINT32_MAX

struct hg_rule_shunts {
    const uint32_t *by_rule; /* with a last 0 for no match; NULL if the set has no shunt rule */
    bool has_after;
    uint32_t encrypted_count, first_encrypted; /* the latter is a verdict */
};

/* Returns the shunts of a set's rules, which last as long as it does. */
struct hg_rule_shunts hg_rules_shunts(const struct hg_rules *rules);

/* Whether a shunt is a number, and a connection has had that many packets with payload. */
static inline bool hg_is_beyond_shunt_limit(uint32_t shunt, uint32_t payloads)
{
    return shunt && shunt != HG_SHUNT_ENCRYPTED && payloads >= shunt;
}

/* Whether this verdict on a later fragment drops it whatever the headers in its first fragment may be. */
bool hg_rules_drop_without_headers(const struct hg_rules *rules, uint32_t verdict, unsigned width);

#define HG_RULES_BURST 128

/* The first match among the rules that need only a tuple. It can be cached for that direction. */
void hg_rules_match_tuples(const struct hg_rules *rules, const struct hg_tuple *const tuples[],
                           uint32_t verdicts[], unsigned count);

struct hg_frame {
    const uint8_t *bytes;
    uint32_t length, wire_length;
    const struct hg_packet *packet;
};

/* Whether any rule has a MAC, VLAN, EtherType or bpf condition, which may vary within a connection. */
bool hg_rules_need_frames(const struct hg_rules *rules);

/*
 * Of a set of plain frames, with a bit for each index, returns those that one of these rules could match. The
 * others need no full parse.
 */
uint64_t hg_rules_may_match_plain_frames(const struct hg_rules *rules, const uint8_t *const frames[],
                                         uint64_t set);

/* Lowers each verdict from hg_rules_match_tuples where one of those rules matches first. */
void hg_rules_match_frames(const struct hg_rules *rules, const struct hg_frame frames[], uint32_t verdicts[],
                           unsigned count);
