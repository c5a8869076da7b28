/*
 * What the worker tells the transmit stage about a frame. It rides in the buffer's first cache line, partly
 * in the fields for VLAN tags, which no port is asked to strip or insert.
 */
#pragma once

#include <rte_mbuf.h>

#include "base/hash.h"

/* The least age of a packet whose connection is established. */
#define HG_ESTABLISHED 2

/* A tag has this many of the low bits of its connection's signature. */
#define HG_TAG_SIGNATURE_BITS 40

/*
 * Tags a frame for a sensor. In an established connection, age is the number of packets so far. Before that
 * it is 0 for a SYN and 1 for any other packet.
 */
static inline void hg_tag(struct rte_mbuf *buffer, uint8_t sensor, uint64_t signature, uint32_t age)
{
    buffer->vlan_tci = (uint16_t)(signature >> 24);
    /* Both words are written at once, since the forwarding path is short of stores. */
    hg_store_pair(&buffer->hash.fdir.lo, age, (uint32_t)signature << 8 | sensor);
}

static inline uint8_t hg_tag_sensor(const struct rte_mbuf *buffer)
{
    return (uint8_t)buffer->hash.fdir.hi;
}

static inline uint32_t hg_tag_age(const struct rte_mbuf *buffer)
{
    return buffer->hash.fdir.lo;
}

/* Equal for the frames of one connection to one sensor, and seldom for others. The sensor is its low byte. */
static inline uint32_t hg_tag_connection(const struct rte_mbuf *buffer)
{
    return buffer->hash.fdir.hi;
}

static inline uint64_t hg_tag_signature(const struct rte_mbuf *buffer)
{
    return (uint64_t)buffer->vlan_tci << 24 | buffer->hash.fdir.hi >> 8;
}

/* Bits of the key, for groups that have a VXLAN sensor. */
static inline uint16_t *hg_tag_entropy(struct rte_mbuf *buffer)
{
    return &buffer->vlan_tci_outer;
}

/* Copies the whole tag of model to buffer. */
static inline void hg_tag_like(struct rte_mbuf *buffer, const struct rte_mbuf *model)
{
    buffer->hash = model->hash;
    buffer->vlan_tci = model->vlan_tci;
    buffer->vlan_tci_outer = model->vlan_tci_outer;
}
