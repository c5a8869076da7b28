#include "packet/join.h"

#include "packet/tunnel.h"

void hg_mark_joined(uint8_t *whole, uint32_t length, const uint8_t *first, const struct hg_fragment *level)
{
    enum { IPV4_ADDRESSES_AT = 12, IPV6_ADDRESSES_AT = 8 };
    uint8_t *header = whole + (level->header - first), *addresses = whole + (level->addresses - first);
    const uint8_t *end = whole + length;
    if (level->width == HG_IPV4) {
        uint8_t *ip = addresses - IPV4_ADDRESSES_AT;
        hg_put_be16(ip + 2, (uint16_t)(end - ip));
    } else {
        uint8_t *ip = addresses - IPV6_ADDRESSES_AT;
        hg_put_be16(ip + 4, (uint16_t)(end - ip - HG_IPV6_SIZE));
    }

    if (level->by_capwap) {
        uint8_t *udp = header - HG_UDP_SIZE;
        hg_put_be16(udp + 4, (uint16_t)(end - udp));
        header[3] &= (uint8_t)~HG_CAPWAP_FRAGMENT;
    } else {
        hg_put_be16(header + (level->width == HG_IPV4 ? 6 : 2), 0);
    }
}
