/* Placement follows from these values, so no change here may alter one. */
#include "packet/key.h"

#include "base/vectors.h"
#include "packet/fields.h"

const char *const hg_key_names[HG_KEY_COUNT] = {"pair", "flow", "mac", "home", "remote"};

/* One end of a conversation. The port lies above an IPv4 address, so distinct IPv4 ends never collide. */
HG_STEP uint64_t hash_end(const uint8_t *address, unsigned width, uint16_t port)
{
    uint64_t value = 0;
    if (width == HG_IPV4)
        value = le32toh(hg_load32(address));
    else if (width == HG_MAC)
        value = le32toh(hg_load32(address)) | (uint64_t)le16toh(hg_load16(address + 4)) << 32;
    else if (width == HG_IPV6)
        value = hg_scramble(hg_scramble(le64toh(hg_load64(address)) + HG_GOLDEN) ^
                            le64toh(hg_load64(address + 8)));
    return hg_scramble((value ^ (uint64_t)port << 48) + width * HG_GOLDEN);
}

/* The ends are sorted: folded by XOR, every conversation of a host with itself would collide. */
HG_STEP uint64_t hash_ends(const uint8_t *addresses, unsigned width, uint32_t ports, uint32_t protocol)
{
    uint32_t both = be32toh(ports);
    uint64_t one = hash_end(addresses, width, (uint16_t)(both >> 16));
    uint64_t other = hash_end(addresses + width, width, (uint16_t)both);
    uint64_t low = one < other ? one : other, high = one < other ? other : one;
    return hg_scramble(low * HG_GOLDEN + high + protocol);
}

HG_STEP uint64_t hash_flow(enum hg_key key, const struct hg_tuple *flow, unsigned width)
{
    return key == HG_KEY_FLOW ? hash_ends(flow->addresses, width, flow->ports, flow->protocol)
                              : hash_ends(flow->addresses, width, 0, 0);
}

uint64_t hg_key_hash(enum hg_key key, const struct hg_tuple *flow, const uint8_t *macs,
                     const struct hg_home *home)
{
    const uint8_t *source = flow->addresses;
    unsigned width = flow->width;
    if (key == HG_KEY_MAC && macs)
        return hash_ends(macs, HG_MAC, 0, 0);
    if (key == HG_KEY_HOME || key == HG_KEY_REMOTE) {
        bool from_home = hg_home_holds(home, source, width);
        if (from_home != hg_home_holds(home, source + width, width))
            return hash_end(from_home == (key == HG_KEY_HOME) ? source : source + width, width, 0);
    }
    return hash_flow(key, flow, width);
}

/* The usual case, which a SYN flood brings with every packet. Under HG_KEY_PAIR the last two are zeros. */
struct ipv4_flows {
    uint8_t addresses[HG_KEY_BURST][2 * HG_IPV4];
    uint32_t ports[HG_KEY_BURST], protocols[HG_KEY_BURST];
};

HG_VECTOR_LOOP void hash_ipv4(const struct ipv4_flows *restrict flows, uint64_t *restrict hashes,
                              size_t count)
{
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash_ends(flows->addresses[i], HG_IPV4, flows->ports[i], flows->protocols[i]);
}

static HG_WIDE void hash_ipv4_wide(const struct ipv4_flows *flows, uint64_t hashes[], size_t count)
{
    hash_ipv4(flows, hashes, count);
}

void hg_key_hash_burst(enum hg_key key, const struct hg_tuple *const flows[], const struct hg_home *home,
                       uint64_t hashes[], size_t count)
{
    const bool by_ends = key == HG_KEY_PAIR || key == HG_KEY_FLOW;
    const uint32_t transport = key == HG_KEY_FLOW ? UINT32_MAX : 0;
    struct ipv4_flows ipv4;
    bool all_ipv4 = true;
    for (size_t i = 0; by_ends && i < count; i++) {
        static const uint8_t none[2 * HG_IPV4];
        all_ipv4 &= flows[i]->width == HG_IPV4;
        memcpy(ipv4.addresses[i], flows[i]->width == HG_IPV4 ? flows[i]->addresses : none, sizeof none);
        ipv4.ports[i] = flows[i]->ports & transport;
        ipv4.protocols[i] = flows[i]->protocol & transport;
    }
    if (by_ends && hg_wide_vectors)
        hash_ipv4_wide(&ipv4, hashes, count);
    else if (by_ends)
        hash_ipv4(&ipv4, hashes, count);
    for (size_t i = 0; !(by_ends && all_ipv4) && i < count; i++)
        if (!by_ends || flows[i]->width != HG_IPV4)
            hashes[i] = hg_key_hash(key, flows[i], NULL, home);
}
