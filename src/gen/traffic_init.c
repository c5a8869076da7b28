/* Turns the options into the tables and constant bytes that frames are made from. */
#include <net/ethernet.h>
#include <netinet/in.h>
#include <sys/param.h>

#include "base/hash.h"
#include "gen/layout.h"
#include "gen/traffic.h"

#define TUNNEL_END 0xc0a80001u
#define VXLAN_PORT 4789
#define GTPU_PORT 2152

const char *const hg_mix_names[HG_MIX_COUNT] = {"uniform", "realistic", "elephants", "syn-flood", "churn"};
const char *const hg_wrap_names[HG_WRAP_COUNT] = {"none", "vlan", "qinq", "vxlan", "gre", "gtp-u"};

/* Each of these writes a header, and returns where the next one starts. */

static uint8_t *add_macs(uint8_t *at, unsigned side)
{
    const uint8_t macs[] = {2, 0xaa, 0, 0, 0, 1 + side, 2, 0xaa, 0, 0, 0, 2 - side};
    memcpy(at, macs, sizeof macs);
    return at + sizeof macs;
}

static uint8_t *add16(uint8_t *at, uint32_t value)
{
    put16(at, value);
    return at + 2;
}

static uint8_t *add32(uint8_t *at, uint32_t value)
{
    put32(at, value);
    return at + 4;
}

static uint8_t *add_ipv4(uint8_t *at)
{
    put16(at, IPV4_START);
    put16(at + 6, DONT_FRAGMENT);
    at[8] = HOP_LIMIT;
    return at + IPV4_SIZE;
}

static uint8_t *add_ipv6(uint8_t *at)
{
    at[0] = 6 << 4;
    at[7] = HOP_LIMIT;
    put16(at + 8, IPV6_PREFIX);
    put16(at + 24, IPV6_PREFIX);
    return at + IPV6_SIZE;
}

static uint8_t *add_tunnel(uint8_t *at, unsigned side, uint8_t protocol)
{
    at = add16(at, ETHERTYPE_IP);
    at[9] = protocol;
    put32(at + 12, TUNNEL_END + side);
    put32(at + 16, TUNNEL_END + 1 - side);
    return add_ipv4(at);
}

static uint8_t *add_udp_tunnel(uint8_t *at, unsigned side, uint16_t port)
{
    return add32(add16(add16(add_tunnel(at, side, IPPROTO_UDP), port), port), 0);
}

/* Everything from the first EtherType up to the connection's own IP header. */
static uint8_t *add_wrapping(uint8_t *at, unsigned side, const struct hg_traffic_options *options)
{
    uint16_t type = options->ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP;
    switch (options->wrap) {
    case HG_WRAP_QINQ:
        at = add16(add16(at, 0x88a8), 100);
        /* fall through */
    case HG_WRAP_VLAN:
        return add16(add16(add16(at, ETHERTYPE_VLAN), 10), type);
    case HG_WRAP_VXLAN:
        at = add32(add32(add_udp_tunnel(at, side, VXLAN_PORT), 8 << 24), 1 << 8); /* flags, and network 1 */
        return add16(add_macs(at, side), type);
    case HG_WRAP_GRE:
        return add32(add_tunnel(at, side, IPPROTO_GRE), type);
    case HG_WRAP_GTPU:
        return add32(add32(add_udp_tunnel(at, side, GTPU_PORT), 0x30ff0000),
                     1 + side); /* a G-PDU, its TEID */
    default:
        return add16(at, type);
    }
}

static void plan_heads(struct hg_traffic *traffic)
{
    for (unsigned side = 0; side < 2; side++) {
        uint8_t *head = traffic->heads[side];
        uint8_t *network = add_wrapping(add_macs(head, side), side, &traffic->options);
        traffic->network = network - head;
        traffic->transport = (traffic->options.ipv6 ? add_ipv6(network) : add_ipv4(network)) - head;
    }
    for (unsigned i = ETHERNET_SIZE; i < OUTER_PAYLOAD; i += 2)
        traffic->outer_sum += be16toh(hg_load16(traffic->heads[0] + i));
}

static void plan_sizes(struct hg_traffic *traffic)
{
    static const uint16_t imix[HG_TRAFFIC_SIZES] = {64, 594, 64, 64, 594, 64, 1518, 64, 594, 64, 64, 594};
    int overhead = traffic->transport + TCP_SIZE + HG_FCS_SIZE;
    for (unsigned i = 0; i < HG_TRAFFIC_SIZES; i++) {
        int size = traffic->options.size == HG_TRAFFIC_IMIX ? imix[i] : (int)traffic->options.size;
        traffic->offsets[i + 1] = traffic->offsets[i] + MAX(size - overhead, 1);
    }
}

/* Returns how many of the turns are the second lane's. */
static unsigned plan_lanes(struct hg_lane lanes[2], enum hg_mix mix, uint32_t flows)
{
    struct hg_lane mice = {.slots = flows, .octaves = 4}; /* 8 to 112 packets */
    lanes[0] =
        (struct hg_lane){.slots = mix == HG_MIX_UNIFORM ? flows : UINT64_MAX}; /* or one endless round */
    if (mix == HG_MIX_ELEPHANTS) {
        lanes[0] = mice;
        lanes[1] = (struct hg_lane){.slots = 3};
        return HG_TRAFFIC_TURNS * 62 / 100;
    }
    if (mix == HG_MIX_REALISTIC) {
        lanes[0] = mice;
        lanes[1] = (struct hg_lane){.slots = howmany((uint64_t)flows, 10), .least_octave = 4, .octaves = 8};
        lanes[0].slots -= lanes[1].slots;
        return lanes[0].slots ? HG_TRAFFIC_TURNS * 4 / 5 : HG_TRAFFIC_TURNS;
    }
    return 0;
}

void hg_traffic_init(struct hg_traffic *traffic, const struct hg_traffic_options *options)
{
    *traffic = (struct hg_traffic){.options = *options};
    plan_heads(traffic);
    plan_sizes(traffic);
    unsigned share = plan_lanes(traffic->lanes, options->mix, options->flows);
    for (unsigned turn = 0; turn < HG_TRAFFIC_TURNS; turn++)
        traffic->turns[turn] = (turn + 1) * share / HG_TRAFFIC_TURNS - turn * share / HG_TRAFFIC_TURNS;
    traffic->lanes[0].seed = hg_scramble(options->seed + HG_GOLDEN);
    traffic->lanes[1].seed = hg_scramble(options->seed - HG_GOLDEN);
}
