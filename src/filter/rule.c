#include "filter/rule.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

const struct hg_prefix *hg_rule_prefix(const struct hg_rule *rule, enum hg_width width)
{
    for (unsigned i = 0; i < HG_END_COUNT; i++)
        if (rule->ends[i].prefix.width == width)
            return &rule->ends[i].prefix;
    return NULL;
}

uint32_t hg_rule_list(const struct hg_rule *rule)
{
    for (unsigned i = 0; i < HG_END_COUNT; i++)
        if (rule->ends[i].list)
            return rule->ends[i].list;
    return 0;
}

bool hg_rule_needs_ip(const struct hg_rule *rule)
{
    return hg_rule_prefix(rule, HG_IPV4) || hg_rule_prefix(rule, HG_IPV6) || hg_rule_list(rule) ||
           hg_rule_has_ports(rule) || hg_rule_has(rule, HG_IF_PROTO);
}

bool hg_rule_needs_frame(const struct hg_rule *rule)
{
    return hg_rule_has(rule, HG_IF_VLAN) || hg_rule_has(rule, HG_IF_ETHERTYPE) ||
           hg_rule_has(rule, HG_IF_BPF) || hg_rule_prefix(rule, HG_MAC);
}

static void require_list(uint32_t lists[HG_LISTS_PER_SIDE], uint32_t list)
{
    for (unsigned i = 0; i < HG_LISTS_PER_SIDE && lists[i] != list; i++) {
        uint32_t lower = MIN(lists[i], list);
        lists[i] = MAX(lists[i], list);
        list = lower;
    }
}

/* These two add a condition to one side of a variant, and return whether it can still match. */
static bool narrow_address(struct hg_rule_variant *variant, unsigned side, const struct hg_end *end)
{
    require_list(variant->lists.of_side[side], end->list);
    const struct hg_prefix *wanted = &end->prefix;
    struct hg_prefix *held = wanted->width == HG_MAC ? &variant->macs[side] : &variant->ips[side];
    if (!wanted->width || hg_prefix_covers(wanted, held))
        return true;
    if (held->width && !hg_prefix_covers(held, wanted))
        return false;
    *held = *wanted;
    return true;
}

static bool narrow_port(struct hg_rule_variant *variant, unsigned side, struct hg_span wanted)
{
    struct hg_span *held = &variant->ports[side];
    *held = (struct hg_span){MAX(held->low, wanted.low), MIN(held->high, wanted.high)};
    return held->low <= held->high;
}

unsigned hg_rule_variants(const struct hg_rule *rule, struct hg_rule_variant variants[HG_MAX_VARIANTS])
{
    unsigned count = 0;
    for (unsigned choice = 0; choice < HG_MAX_VARIANTS; choice++) {
        unsigned host = choice & 1, between = choice >> 1 & 1, port = choice >> 2;
        struct hg_rule_variant variant = {.ports = {rule->ports[HG_SOURCE], rule->ports[HG_DESTINATION]}};
        bool wanted = narrow_address(&variant, HG_SOURCE, &rule->ends[HG_IF_FROM]) &&
                      narrow_address(&variant, HG_DESTINATION, &rule->ends[HG_IF_TO]) &&
                      narrow_address(&variant, host, &rule->ends[HG_IF_HOST]) &&
                      narrow_address(&variant, between, &rule->ends[HG_IF_BETWEEN]) &&
                      narrow_address(&variant, !between, &rule->ends[HG_IF_BETWEEN + 1]) &&
                      narrow_port(&variant, port, rule->ports[HG_IF_PORT - HG_IF_SPORT]);
        for (unsigned i = 0; wanted && i < count; i++)
            wanted = memcmp(&variants[i], &variant, sizeof variant) != 0;
        if (wanted)
            variants[count++] = variant;
    }
    return count;
}

static bool is_holder(const struct hg_holder *holder, uint32_t list)
{
    while (holder && holder->list != list)
        holder = hg_holder_next(holder);
    return holder != NULL;
}

bool hg_lists_hold(const struct hg_required_lists *lists, const struct hg_subject *subject)
{
    for (unsigned side = HG_SOURCE; side <= HG_DESTINATION; side++)
        for (unsigned i = 0; i < HG_LISTS_PER_SIDE && lists->of_side[side][i]; i++)
            if (!is_holder(subject->holders[side], lists->of_side[side][i]))
                return false;
    return true;
}

static bool end_holds(const struct hg_end *end, const struct hg_subject *subject, unsigned side)
{
    if (end->list)
        return is_holder(subject->holders[side], end->list);
    if (end->prefix.width == HG_MAC) {
        const uint8_t *macs = subject->frame->packet->trusted_macs;
        return macs && hg_prefix_holds(&end->prefix, macs + (side == HG_SOURCE ? HG_MAC : 0), HG_MAC);
    }
    const struct hg_tuple *tuple = subject->tuple;
    return !end->prefix.width ||
           (tuple->width == end->prefix.width &&
            hg_prefix_holds(&end->prefix, tuple->addresses + (size_t)side * tuple->width, tuple->width));
}

static bool ends_hold(const struct hg_end ends[HG_END_COUNT], const struct hg_subject *subject)
{
    const struct hg_end *host = &ends[HG_IF_HOST], *between = &ends[HG_IF_BETWEEN];
    return end_holds(&ends[HG_IF_FROM], subject, HG_SOURCE) &&
           end_holds(&ends[HG_IF_TO], subject, HG_DESTINATION) &&
           (end_holds(host, subject, HG_SOURCE) || end_holds(host, subject, HG_DESTINATION)) &&
           ((end_holds(between, subject, HG_SOURCE) && end_holds(between + 1, subject, HG_DESTINATION)) ||
            (end_holds(between, subject, HG_DESTINATION) && end_holds(between + 1, subject, HG_SOURCE)));
}

static bool ports_hold(const struct hg_span spans[3], const struct hg_tuple *tuple)
{
    uint16_t source = ntohl(tuple->ports) >> 16, destination = (uint16_t)ntohl(tuple->ports);
    return tuple->has_ports && hg_span_holds(spans[HG_SOURCE], source) &&
           hg_span_holds(spans[HG_DESTINATION], destination) &&
           (hg_span_holds(spans[2], source) || hg_span_holds(spans[2], destination));
}

static bool contains(uint16_t wanted, const uint16_t *values, unsigned count)
{
    while (count && values[count - 1] != wanted)
        count--;
    return count != 0;
}

static bool bpf_holds(const struct hg_rule *rule, const struct hg_subject *subject)
{
    const struct hg_frame *frame = rule->bpf_reads_tags ? subject->tagged : subject->untagged;
    struct pcap_pkthdr header = {.caplen = frame->length, .len = frame->wire_length};
    return pcap_offline_filter(&rule->bpf, &header, frame->bytes);
}

static bool frame_holds(const struct hg_rule *rule, const struct hg_subject *subject)
{
    const struct hg_packet *packet = subject->frame->packet;
    return (!hg_rule_has(rule, HG_IF_VLAN) || contains(rule->vlan, packet->vlans, packet->vlan_count)) &&
           (!hg_rule_has(rule, HG_IF_ETHERTYPE) ||
            contains(rule->ethertype, packet->types, packet->type_count)) &&
           (!hg_rule_has(rule, HG_IF_BPF) || bpf_holds(rule, subject));
}

bool hg_rule_matches(const struct hg_rule *rule, const struct hg_subject *subject)
{
    const struct hg_tuple *tuple = subject->tuple;
    if (hg_rule_has(rule, HG_IF_PROTO) &&
        (!hg_tuple_is_ip(tuple) || (tuple->protocol & rule->protocol_mask) != rule->protocol))
        return false;
    bool has_ends = rule->conditions & HG_ADDRESS_CONDITIONS;
    return (!hg_rule_has_ports(rule) || ports_hold(rule->ports, tuple)) &&
           (!has_ends || ends_hold(rule->ends, subject)) && (!subject->frame || frame_holds(rule, subject));
}
