/* What the set-up of the traffic model and its hot path share. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum {
    ETHERNET_SIZE = 14,
    IPV4_SIZE = 20,
    IPV6_SIZE = 40,
    UDP_SIZE = 8,
    TCP_SIZE = 20,
    OUTER_PAYLOAD = ETHERNET_SIZE + IPV4_SIZE,
    IPV4_START = 0x4500, /* the version, and the header's length */
    DONT_FRAGMENT = 0x4000,
    HOP_LIMIT = 64,
    IPV6_PREFIX = 0xfd00,
};

static inline void put16(uint8_t *at, uint32_t value)
{
    uint16_t bytes = htobe16((uint16_t)value);
    memcpy(at, &bytes, sizeof bytes);
}

static inline void put32(uint8_t *at, uint32_t value)
{
    uint32_t bytes = htobe32(value);
    memcpy(at, &bytes, sizeof bytes);
}
