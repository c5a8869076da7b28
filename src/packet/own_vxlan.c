#include "packet/own_vxlan.h"

#include "packet/transport.h"
#include "packet/tunnel.h"

/* An error need not quote as far as the VNI, so each tunnel is also entered under this one. */
#define ANY_VNI UINT32_MAX

/* Never 0, which marks an empty slot. */
static uint64_t hash_tunnel(const uint8_t *addresses, unsigned width, uint32_t vni)
{
    uint64_t hash = vni;
    for (unsigned at = 0; at < 2 * width; at += sizeof hash)
        hash = hg_scramble(hg_scramble(hash + HG_GOLDEN) ^ hg_load64(addresses + at));
    return hash | UINT64_C(1) << 63;
}

/* The slot that holds the hash, or the empty one where it belongs. */
static size_t find_slot(const struct hg_own_vxlan *own, uint64_t hash)
{
    const size_t count = sizeof own->slots / sizeof *own->slots;
    size_t slot = hash % count;
    while (own->slots[slot] && own->slots[slot] != hash)
        slot = (slot + 1) % count;
    return slot;
}

void hg_own_vxlan_add(struct hg_own_vxlan *own, const struct hg_prefix *local, const struct hg_prefix *remote,
                      uint32_t vni)
{
    uint8_t addresses[2 * HG_IPV6];
    unsigned width = remote->width;
    memcpy(addresses, local->bytes, width);
    memcpy(addresses + width, remote->bytes, width);
    uint64_t exact = hash_tunnel(addresses, width, vni), any = hash_tunnel(addresses, width, ANY_VNI);
    own->slots[find_slot(own, exact)] = exact;
    own->slots[find_slot(own, any)] = any;
    own->count++;
}

/* Moves to the transport header of the quoted packet, if the error goes back to that packet's source. */
static bool enter_quote(struct hg_cursor *cursor, struct hg_tuple *tuple)
{
    struct hg_tuple error = *tuple;
    return hg_open_quote(cursor) && hg_cross_ip(cursor, tuple, NULL) && tuple->width == error.width &&
           memcmp(tuple->addresses, error.addresses + error.width, error.width) == 0;
}

bool hg_is_own_vxlan(const struct hg_own_vxlan *own, struct hg_cursor cursor, struct hg_tuple tuple)
{
    if (hg_is_icmp_error(&cursor, tuple.protocol) && !enter_quote(&cursor, &tuple))
        return false;
    if (tuple.protocol != IPPROTO_UDP || !hg_has(&cursor, HG_PORTS_SIZE) ||
        hg_be16(cursor.at + 2) != HG_VXLAN_PORT)
        return false;
    bool has_vni = hg_has(&cursor, HG_UDP_SIZE + HG_VXLAN_SIZE);
    uint32_t vni = has_vni ? be32toh(hg_load32(cursor.at + HG_UDP_SIZE + 4)) >> 8 : ANY_VNI;
    return own->slots[find_slot(own, hash_tunnel(tuple.addresses, tuple.width, vni))] != 0;
}
