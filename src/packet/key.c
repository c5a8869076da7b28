/* Placement follows from these values, so no change here may alter one. */
#include "packet/key.h"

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
HG_STEP uint64_t hash_ends(const uint8_t *addresses, unsigned width, uint32_t ports, uint8_t protocol)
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

static __attribute__((noinline)) uint64_t hash_by_any_key(enum hg_key key, const struct hg_tuple *flow,
                                                          const uint8_t *macs, const struct hg_home *home)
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

uint64_t hg_key_hash(enum hg_key key, const struct hg_tuple *flow, const uint8_t *macs,
                     const struct hg_home *home)
{
    /* The usual case has its own inlined copy, because a SYN flood hashes every packet. */
    if (HG_LIKELY((key == HG_KEY_PAIR || key == HG_KEY_FLOW) && flow->width == HG_IPV4))
        return hash_flow(key, flow, HG_IPV4);
    return hash_by_any_key(key, flow, macs, home);
}
