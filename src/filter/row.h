/*
 * Keys, and the rows that match them. A key is a few 64-bit words of bytes in network order:
 *
 *   head       source port, destination port, two bytes for the slot, protocol, flags
 *   link       destination MAC, source MAC, one VLAN id, one EtherType: two words, only for frames
 *   addresses  source and destination: one word for IPv4, four for IPv6, none if rules name no IP
 */
#pragma once

#include "filter/rule.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "keys are put together with shifts");

#define HG_LINK_WORDS 2
#define HG_MAX_KEY_WORDS (1 + HG_LINK_WORDS + 2 * HG_IPV6 / 8)

/* Where things are in the head, in bytes. */
enum { HG_AT_PORTS = 0, HG_AT_SLOT = 4, HG_AT_PROTOCOL = 6, HG_AT_FLAGS = 7 };

/* Only the keys of frames have the last two flags. */
enum { HG_HAS_PORTS = 1, HG_HAS_MACS = 2, HG_HAS_IP = 4 };

struct hg_row {
    /* For ports, these hold the bits that the whole span shares. */
    uint64_t value[HG_MAX_KEY_WORDS], mask[HG_MAX_KEY_WORDS];
    struct hg_span ports[2];
    uint32_t verdict;
    uint32_t slot;
};

static inline unsigned hg_key_words(bool for_frames, unsigned width)
{
    return 1 + (for_frames ? HG_LINK_WORDS : 0) + 2 * width / 8;
}

static inline uint64_t hg_key_head(uint32_t ports, uint8_t protocol, uint8_t flags)
{
    return ports | (uint64_t)protocol << 8 * HG_AT_PROTOCOL | (uint64_t)flags << 8 * HG_AT_FLAGS;
}

/* The end of the second link word. */
static inline uint64_t hg_key_tags(uint16_t vlan, uint16_t ethertype)
{
    return (uint64_t)vlan << 32 | (uint64_t)ethertype << 48;
}
