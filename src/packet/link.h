/*
 * From a link header to the network layer. Each step notes VLAN ids and EtherTypes in trusted, which is
 * NULL inside a foreign tunnel or a quote, and for a trial reading.
 */
#pragma once

#include "packet/cursor.h"

/* A link's header of fixed size, if it has one. */
struct hg_link_layout {
    uint8_t size;
    int8_t type_at; /* -1 if the header has no EtherType */
    uint32_t next;  /* what follows it in that case */
};

HG_STEP struct hg_link_layout hg_link_layout(enum hg_link link)
{
    static const struct hg_link_layout layouts[HG_LINK_COUNT] = {
        [HG_LINK_ETHERNET] = {HG_ETHERNET_SIZE, 12, 0},
        [HG_LINK_COOKED] = {16, 14, 0},
        [HG_LINK_COOKED2] = {20, 0, 0},
        [HG_LINK_RAW_IP] = {0, -1, HG_TYPE_RAW_IP},
        [HG_LINK_LOOPBACK] = {4, -1, HG_TYPE_RAW_IP},
        [HG_LINK_SERIAL] = {0, -1, HG_TYPE_SERIAL},
        [HG_LINK_NFLOG] = {0, -1, HG_TYPE_NFLOG},
        [HG_LINK_PPI] = {0, -1, HG_TYPE_PPI},
        [HG_LINK_RADIOTAP] = {0, -1, HG_TYPE_RADIOTAP},
        [HG_LINK_WIRELESS] = {0, -1, HG_TYPE_WIRELESS},
        [HG_LINK_UNKNOWN] = {0, -1, HG_TYPE_NONE},
    };
    return layouts[link];
}

/* Starts on a frame of that link at the cursor. An Ethernet header is left for the steps that note its MACs.
 */
HG_STEP void hg_open_link(struct hg_cursor *cursor, enum hg_link link)
{
    const uint8_t *header = cursor->at;
    struct hg_link_layout layout = hg_link_layout(link);
    if (HG_LIKELY(link == HG_LINK_ETHERNET))
        cursor->type = HG_TYPE_ETHERNET;
    else if (!hg_skip(cursor, layout.size))
        cursor->type = HG_TYPE_NONE;
    else
        cursor->type = layout.type_at < 0 ? layout.next : hg_be16(header + layout.type_at);
}

HG_STEP struct hg_cursor hg_open_frame(enum hg_link link, const uint8_t *frame, uint32_t length)
{
    struct hg_cursor cursor = {frame, frame + length, NULL, HG_UNKNOWN_LENGTH, HG_TYPE_NONE};
    hg_open_link(&cursor, link);
    return cursor;
}

HG_STEP void hg_note_type(struct hg_packet *trusted, uint32_t type)
{
    if (!trusted || type < HG_TYPE_LEAST || type >= HG_TYPE_NONE)
        return;
    for (unsigned i = 0; i < trusted->type_count; i++)
        if (trusted->types[i] == type)
            return;
    if (trusted->type_count < HG_MAX_TAGS)
        trusted->types[trusted->type_count++] = (uint16_t)type;
}

/* Passes a header that ends in an EtherType. */
HG_STEP bool hg_skip_typed(struct hg_cursor *cursor, uint32_t size)
{
    bool whole = hg_skip(cursor, size);
    cursor->type = whole ? hg_be16(cursor->at - 2) : HG_TYPE_NONE;
    return whole;
}

HG_STEP void hg_skip_ethernet(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    if (!hg_skip_typed(cursor, HG_ETHERNET_SIZE))
        return;
    cursor->macs = cursor->at - HG_ETHERNET_SIZE;
    if (trusted)
        trusted->type_count = 0;
}

HG_STEP void hg_skip_vlan(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    if (hg_skip_typed(cursor, HG_VLAN_SIZE) && trusted && trusted->vlan_count < HG_MAX_TAGS)
        trusted->vlans[trusted->vlan_count++] = hg_be16(cursor->at - HG_VLAN_SIZE) & 0xfff;
}

HG_STEP bool hg_is_mpls(uint32_t type)
{
    return type == HG_TYPE_MPLS || type == HG_TYPE_MPLS_MULTICAST;
}

/* Passes LLC/SNAP, if that is at the cursor and holds an EtherType. */
bool hg_skip_snap(struct hg_cursor *cursor);

/* What NSH and VXLAN-GPE mean by a number in their Next Protocol field. */
uint32_t hg_type_of_next_protocol(uint8_t protocol);

/* Whether this EtherType announces a tag, a label or another header below IP that the parser can pass. */
bool hg_is_link_header(uint16_t ethertype);

/* Passes one header below IP, other than MPLS. If there is none to pass, it leaves the cursor and returns
 * false. */
bool hg_skip_tag(struct hg_cursor *cursor, struct hg_packet *trusted);

/* The same, but it also passes an MPLS label stack. */
bool hg_skip_tag_or_labels(struct hg_cursor *cursor, struct hg_packet *trusted);

HG_STEP void hg_skip_ethernet_and_vlans(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    if (cursor->type == HG_TYPE_ETHERNET)
        hg_skip_ethernet(cursor, trusted);
    if (HG_LIKELY(cursor->type == HG_TYPE_IPV4))
        return;
    while (hg_is_vlan(cursor->type)) {
        hg_note_type(trusted, cursor->type);
        hg_skip_vlan(cursor, trusted);
    }
}

/* Leaves the cursor at IP, or at whatever cannot be looked through. */
HG_STEP void hg_cross_link(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    hg_skip_ethernet_and_vlans(cursor, trusted);
    if (HG_LIKELY(hg_is_ip(cursor->type))) {
        hg_note_type(trusted, cursor->type);
        return;
    }
    struct hg_cursor copy = *cursor; /* so that the caller's can stay in registers */
    while (hg_skip_tag_or_labels(&copy, trusted))
        continue;
    *cursor = copy;
}
