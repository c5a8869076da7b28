/* Matches packets against a rule set. This runs on the forwarding lcores. */
#include "filter/set.h"
#include "packet/fields.h"
#include "packet/untag.h"

/* In a key, for a frame without such a tag. No rule can name them. */
#define NO_VLAN UINT16_MAX
#define NO_TYPE 0

/* A prefix table up to this size stays in the cache by itself. */
#define CACHED_RANGES 16384

static void find_holders(const struct hg_rules *rules, struct hg_subject *subject)
{
    const struct hg_tuple *tuple = subject->tuple;
    if (!hg_tuple_is_ip(tuple))
        return;
    const struct hg_ranges *ranges = &rules->lists.ranges[tuple->width == HG_IPV6];
    subject->holders[HG_SOURCE] = hg_ranges_find(ranges, tuple->addresses);
    subject->holders[HG_DESTINATION] = hg_ranges_find(ranges, tuple->addresses + tuple->width);
}

static uint32_t match_chain(const struct hg_rule *rule, const struct hg_subject *subject, uint32_t verdict)
{
    for (; rule && rule->verdict < verdict; rule = rule->next)
        if (hg_rule_matches(rule, subject))
            return rule->verdict;
    return verdict;
}

static void prefetch_lists(const struct hg_rules *rules, const struct hg_tuple *const tuples[],
                           unsigned count, void (*step)(const struct hg_ranges *, const uint8_t *))
{
    for (unsigned i = 0; i < count; i++) {
        const struct hg_ranges *ranges = &rules->lists.ranges[tuples[i]->width == HG_IPV6];
        if (ranges->count > CACHED_RANGES && hg_tuple_is_ip(tuples[i])) {
            step(ranges, tuples[i]->addresses);
            step(ranges, tuples[i]->addresses + tuples[i]->width);
        }
    }
}

static __rte_always_inline void match_family(const struct hg_rule_table *table, unsigned width,
                                             const struct hg_tuple *const tuples[], uint32_t verdicts[],
                                             unsigned count)
{
    if (!table->shape_count)
        return;
    struct hg_keys keys;
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hg_tuple *tuple = tuples[i];
        if (tuple->width != width)
            continue;
        uint64_t *key = &keys.words[taken * hg_key_words(false, width)];
        key[0] = hg_key_head(tuple->ports, tuple->protocol, tuple->has_ports ? HG_HAS_PORTS : 0);
        memcpy(key + 1, tuple->addresses, (size_t)2 * width);
        keys.verdict_indexes[taken++] = (uint8_t)i;
    }
    keys.count = (unsigned)taken;
    if (taken)
        hg_table_match(table, &keys, verdicts);
}

static unsigned marks_of_macs(const uint8_t *marks, const uint8_t *macs)
{
    return (marks[hg_load16(macs + 4)] | marks[hg_load16(macs + HG_MAC + 4)]) & HG_MARK_MAC;
}

/* wanted has the marks to look for. */
static __rte_always_inline uint64_t find_marked_frames(const uint8_t *marks, unsigned wanted,
                                                       const uint8_t *const frames[], uint64_t set)
{
    uint64_t marked = 0;
    for (; set; set &= set - 1) {
        const uint8_t *frame = frames[rte_bsf64(set)], *type = frame + HG_ETHERNET_SIZE - 2;
        unsigned found = wanted & HG_MARK_MAC ? marks_of_macs(marks, frame) : 0;
        /* A plain frame has nothing but VLAN tags before IP. */
        for (; !hg_is_ip(hg_be16(type)); type += HG_VLAN_SIZE)
            found |= (marks[hg_be16(type)] & wanted & HG_MARK_TYPE) |
                     (marks[hg_be16(type + 2) & 0xfff] & wanted & HG_MARK_VLAN);
        found |= marks[hg_be16(type)] & wanted & HG_MARK_TYPE;
        marked |= found ? set & -set : 0;
    }
    return marked;
}

uint64_t hg_rules_may_match_plain_frames(const struct hg_rules *rules, const uint8_t *const frames[],
                                         uint64_t set)
{
    if (rules->first_bpf || !rules->all_marks)
        return rules->first_bpf ? set : 0;
    /* The usual case gets a loop of its own. */
    if (rules->all_marks == HG_MARK_VLAN)
        return find_marked_frames(rules->marks, HG_MARK_VLAN, frames, set);
    return find_marked_frames(rules->marks, rules->all_marks, frames, set);
}

static bool is_marked(const uint8_t *marks, unsigned all_marks, const struct hg_packet *packet)
{
    unsigned found = 0;
    const uint8_t *macs = packet->trusted_macs;
    if (all_marks & HG_MARK_MAC && macs)
        found = marks_of_macs(marks, macs);
    for (unsigned i = 0; all_marks & HG_MARK_VLAN && i < packet->vlan_count; i++)
        found |= marks[packet->vlans[i]] & HG_MARK_VLAN;
    for (unsigned i = 0; all_marks & HG_MARK_TYPE && i < packet->type_count; i++)
        found |= marks[packet->types[i]] & HG_MARK_TYPE;
    return found != 0;
}

static void put_frame_key(uint64_t *key, const struct hg_packet *packet, uint64_t tags, unsigned width)
{
    const struct hg_tuple *tuple = &packet->trusted;
    const uint8_t *macs = packet->trusted_macs;
    key[0] = hg_key_head(tuple->ports, tuple->protocol,
                         (tuple->has_ports ? HG_HAS_PORTS : 0) | (macs ? HG_HAS_MACS : 0) |
                             (hg_tuple_is_ip(tuple) ? HG_HAS_IP : 0));
    key[1] = macs ? hg_load64(macs) : 0;
    key[2] = (macs ? hg_load32(macs + 8) : 0) | tags;
    for (size_t i = 0; i < 2 * width / sizeof *key; i++)
        key[1 + HG_LINK_WORDS + i] = hg_load64(tuple->addresses + i * sizeof *key);
}

/* A frame has a key for each pairing of its VLAN ids and EtherTypes. */
static void add_frame_keys(const struct hg_rules *rules, const struct hg_rule_table *table, unsigned family,
                           const struct hg_packet *packet, uint8_t verdict_index, struct hg_keys *keys,
                           uint32_t verdicts[])
{
    unsigned vlan_count = rules->use_vlans ? packet->vlan_count : 0;
    unsigned type_count = rules->use_types ? packet->type_count : 0;
    for (unsigned vlan = 0; vlan == 0 || vlan < vlan_count; vlan++) {
        for (unsigned type = 0; type == 0 || type < type_count; type++) {
            if (keys->count == HG_RULES_BURST) {
                hg_table_match(table, keys, verdicts);
                keys->count = 0;
            }
            uint64_t tags = hg_key_tags(vlan_count ? packet->vlans[vlan] : NO_VLAN,
                                        type_count ? packet->types[type] : NO_TYPE);
            put_frame_key(&keys->words[(size_t)keys->count * table->words], packet, tags,
                          hg_families[family]);
            keys->verdict_indexes[keys->count++] = verdict_index;
        }
    }
}

static __rte_always_inline void match_tuple_tables(const struct hg_rule_table tables[HG_FAMILY_COUNT],
                                                   const struct hg_tuple *const tuples[], uint32_t verdicts[],
                                                   unsigned count)
{
    match_family(&tables[HG_FAMILY_IPV4], HG_IPV4, tuples, verdicts, count);
    match_family(&tables[HG_FAMILY_IPV6], HG_IPV6, tuples, verdicts, count);
}

static void match_frame_tables(const struct hg_rules *rules,
                               const struct hg_rule_table tables[HG_FAMILY_COUNT],
                               const struct hg_frame frames[], const uint8_t marked[], unsigned count,
                               uint32_t verdicts[])
{
    for (unsigned family = 0; family < HG_FAMILY_COUNT; family++) {
        if (!tables[family].shape_count)
            continue;
        struct hg_keys keys;
        keys.count = 0;
        for (unsigned i = 0; i < count; i++) {
            const struct hg_packet *packet = frames[marked[i]].packet;
            if (family == HG_FAMILY_ANY || packet->trusted.width == hg_families[family])
                add_frame_keys(rules, &tables[family], family, packet, marked[i], &keys, verdicts);
        }
        hg_table_match(&tables[family], &keys, verdicts);
    }
}

static uint32_t match_group(const struct hg_rules *rules, const struct hg_list_group *group,
                            const struct hg_subject *subject, uint32_t verdict)
{
    if (!group->tables) {
        for (uint32_t i = 0; i < group->rule_count && group->rules[i]->verdict < verdict; i++)
            if (hg_rule_matches(group->rules[i], subject))
                return group->rules[i]->verdict;
    } else if (group->rules[0]->verdict < verdict && hg_lists_hold(&group->lists, subject)) {
        if (subject->frame)
            match_frame_tables(rules, group->tables, subject->frame, &(uint8_t){0}, 1, &verdict);
        else
            match_tuple_tables(group->tables, &subject->tuple, &verdict, 1);
    }
    return verdict;
}

/* Tries only the groups of the lists that hold one of the addresses. */
static uint32_t match_lists(const struct hg_rules *rules, const struct hg_tuple *tuple,
                            const struct hg_frame *frame, uint32_t verdict)
{
    struct hg_subject subject = {.tuple = tuple, .frame = frame};
    find_holders(rules, &subject);
    for (unsigned side = HG_SOURCE; side <= HG_DESTINATION; side++) {
        for (const struct hg_holder *holder = subject.holders[side]; holder;
             holder = hg_holder_next(holder)) {
            const struct hg_list_group *group = rules->by_list[holder->list].first[frame != NULL][side];
            for (; group; group = group->next)
                verdict = match_group(rules, group, &subject, verdict);
        }
    }
    return verdict;
}

void hg_rules_match_tuples(const struct hg_rules *rules, const struct hg_tuple *const tuples[],
                           uint32_t verdicts[], unsigned count)
{
    uint32_t last_verdict = rules->last_verdict;
    for (unsigned i = 0; i < count; i++)
        verdicts[i] = last_verdict;
    match_tuple_tables(rules->tables[false], tuples, verdicts, count);
    if (!rules->use_lists[false])
        return;
    prefetch_lists(rules, tuples, count, hg_ranges_prefetch_index);
    prefetch_lists(rules, tuples, count, hg_ranges_prefetch_range);
    for (unsigned i = 0; i < count; i++)
        verdicts[i] = match_lists(rules, tuples[i], NULL, verdicts[i]);
}

static void match_marked(const struct hg_rules *rules, const struct hg_frame frames[], const uint8_t marked[],
                         unsigned count, uint32_t verdicts[])
{
    match_frame_tables(rules, rules->tables[true], frames, marked, count, verdicts);
    for (unsigned i = 0; rules->use_lists[true] && i < count; i++) {
        const struct hg_frame *frame = &frames[marked[i]];
        verdicts[marked[i]] = match_lists(rules, &frame->packet->trusted, frame, verdicts[marked[i]]);
    }
}

static uint32_t match_bpf(const struct hg_rules *rules, const struct hg_frame *tagged,
                          const struct hg_frame *untagged, uint32_t verdict)
{
    struct hg_subject subject = {
        .tuple = &tagged->packet->trusted, .frame = tagged, .tagged = tagged, .untagged = untagged};
    if (rules->bpf_uses_lists)
        find_holders(rules, &subject);
    return match_chain(rules->first_bpf, &subject, verdict);
}

static uint32_t match_bpf_on_copy(const struct hg_rules *rules, const struct hg_frame *frame,
                                  uint32_t verdict)
{
    uint8_t bytes[HG_LONGEST_LINK_HEADER + frame->length];
    enum hg_link link = frame->packet->link;
    struct hg_frame untagged = {.bytes = bytes, .packet = frame->packet};
    untagged.length = hg_copy_untagged(link, frame->bytes, frame->length, rules->bpf_link, bytes);
    untagged.wire_length = RTE_MAX(frame->wire_length, frame->length) - frame->length + untagged.length;
    /* No program can read a frame of another link than it was compiled for. */
    return match_bpf(rules, link == rules->bpf_link ? frame : &untagged, &untagged, verdict);
}

void hg_rules_match_frames(const struct hg_rules *rules, const struct hg_frame frames[], uint32_t verdicts[],
                           unsigned count)
{
    const uint8_t *marks = rules->marks;
    uint8_t marked[HG_RULES_BURST];
    unsigned marked_count = 0, all_marks = rules->all_marks;
    for (unsigned i = 0; all_marks && i < count; i++)
        if (is_marked(marks, all_marks, frames[i].packet))
            marked[marked_count++] = (uint8_t)i;
    if (marked_count)
        match_marked(rules, frames, marked, marked_count, verdicts);

    for (unsigned i = 0; rules->first_bpf && i < count; i++) {
        const struct hg_frame *frame = &frames[i];
        bool needs_copy = frame->packet->link != rules->bpf_link ||
                          hg_needs_untagged_copy(rules->bpf_link, frame->bytes, frame->length);
        verdicts[i] = needs_copy ? match_bpf_on_copy(rules, frame, verdicts[i])
                                 : match_bpf(rules, frame, frame, verdicts[i]);
    }
}
