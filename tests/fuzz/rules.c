/*
 * Reads and compiles rules and lists, and compares the result with a search rule by rule. The input has four
 * parts: the rules, list a, list b and the link type.
 */
#include <endian.h>
#include <netinet/in.h>

#include "base/text.h"
#include "confine.h"
#include "eal/eal.h"
#include "filter/set.h"
#include "frames.h"
#include "packet/parse.h"
#include "packet/untag.h"

#define MOST_TRIED 16

static struct hg_parser parser = {.inner = true};
static struct frame sample;

void fuzz_set_up(void)
{
    struct hg_error error;
    fuzz_check(hg_eal_start_private((size_t)1 << 30, &error) == 0);
    hg_home_add(&parser.home, &(struct hg_prefix){HG_IPV4, 8, {10}});
    hg_home_add(&parser.home, &(struct hg_prefix){HG_IPV6, 7, {0xfc}});
    frame_build(&sample, "eth vlan:30 ip:10.0.0.1>198.51.100.1 udp:53>5000 data:20");
}

static uint32_t search(const struct hg_rules *rules, const struct hg_frame *frame)
{
    const struct hg_tuple *tuple = &frame->packet->trusted;
    uint8_t bytes[HG_LONGEST_LINK_HEADER + FRAME_SIZE];
    uint32_t length = hg_copy_untagged(HG_LINK_ETHERNET, frame->bytes, frame->length, rules->bpf_link, bytes);
    struct hg_frame untagged = {bytes, length, length, frame->packet};
    struct hg_subject subject = {.tuple = tuple,
                                 .frame = frame,
                                 .tagged = rules->bpf_link == HG_LINK_ETHERNET ? frame : &untagged,
                                 .untagged = &untagged};
    for (size_t side = HG_SOURCE; side <= HG_DESTINATION; side++)
        subject.holders[side] = hg_ranges_find(&rules->lists.ranges[tuple->width == HG_IPV6],
                                               tuple->addresses + side * tuple->width);
    for (uint32_t i = 0; i < rules->count; i++)
        if (hg_rule_matches(&rules->all[i], &subject))
            return rules->all[i].verdict;
    return 2 * rules->count;
}

/* The sample, changed in all that this variant of the rule names. */
static void try_variant(const struct hg_rules *rules, const struct hg_rule *rule,
                        const struct hg_rule_variant *variant)
{
    struct hg_packet packet;
    hg_parse(&parser, sample.bytes, sample.length, &packet);
    struct hg_tuple *tuple = &packet.trusted;
    uint8_t addresses[2 * HG_IPV6] = {0}, macs[2 * HG_MAC];
    memcpy(addresses, tuple->addresses, (size_t)2 * HG_IPV4);
    tuple->addresses = addresses;
    tuple->width = hg_rule_prefix(rule, HG_IPV6) ? HG_IPV6 : HG_IPV4;
    for (size_t side = HG_SOURCE; side <= HG_DESTINATION; side++) {
        memcpy(addresses + side * tuple->width, variant->ips[side].bytes, variant->ips[side].width);
        memcpy(macs + (1 - side) * HG_MAC, variant->macs[side].bytes, HG_MAC);
    }
    tuple->protocol = rule->protocol_mask ? rule->protocol : IPPROTO_UDP;
    tuple->has_ports = hg_protocol_has_ports(tuple->protocol);
    tuple->ports =
        htobe32((uint32_t)variant->ports[HG_SOURCE].low << 16 | variant->ports[HG_DESTINATION].high);
    tuple->ports *= tuple->has_ports;
    packet.trusted_macs = macs;
    packet.vlans[packet.vlan_count++] = rule->vlan;
    if (rule->ethertype)
        packet.types[0] = rule->ethertype;

    struct hg_frame frame = {sample.bytes, sample.length, sample.length, &packet};
    uint32_t verdict;
    hg_rules_match_tuples(rules, (const struct hg_tuple *[]){tuple}, &verdict, 1);
    if (hg_rules_need_frames(rules))
        hg_rules_match_frames(rules, &frame, &verdict, 1);
    fuzz_check(verdict == search(rules, &frame));
}

void fuzz_run(struct fuzz_bytes input)
{
    fuzz_write("rules", fuzz_part(&input));
    fuzz_write("a", fuzz_part(&input));
    fuzz_write("b", fuzz_part(&input));
    struct hg_rule_sources sources = {.files = (char *[]){"rules"},
                                      .file_count = 1,
                                      .home = &parser.home,
                                      .link = fuzz_byte(&input) % HG_LINK_COUNT};
    struct hg_error error;
    struct hg_rules *rules = hg_rules_read(&sources, &error);
    if (!rules) {
        fuzz_check(error.status == HG_BAD_USAGE);
        fuzz_check_message(error.text);
        return;
    }
    for (size_t i = 0; hg_rules_notice(rules, i); i++)
        fuzz_check_message(hg_rules_notice(rules, i));
    fuzz_check(hg_rules_compile(rules, SOCKET_ID_ANY, &error) == 0);
    for (uint32_t i = 0; i < rules->count && i < MOST_TRIED; i++) {
        struct hg_rule_variant variants[HG_MAX_VARIANTS];
        fuzz_check_message(hg_rule_text(rules, i));
        for (unsigned variant = hg_rule_variants(&rules->all[i], variants); variant--;)
            try_variant(rules, &rules->all[i], &variants[variant]);
    }
    hg_rules_free(rules);
}
