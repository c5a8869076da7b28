/*
 * From a link header to the network layer. Each step notes VLAN ids and EtherTypes in trusted, which is
 * NULL inside a foreign tunnel or a quote, and for a trial reading.
 */
#pragma once

#include "packet/cursor.h"

struct hg_link_layout {
    uint8_t size;
    int8_t type_at; /* -1 if the header has no EtherType */
};

HG_STEP struct hg_link_layout hg_link_layout(enum hg_link link)
{
    static const struct hg_link_layout layouts[] = {
        [HG_LINK_ETHERNET] = {HG_ETHERNET_SIZE, 12},
        [HG_LINK_COOKED] = {16, 14},
        [HG_LINK_COOKED2] = {20, 0},
        [HG_LINK_RAW_IP] = {0, -1},
        [HG_LINK_LOOPBACK] = {4, -1},
    };
    return layouts[link];
}

HG_STEP struct hg_cursor hg_open_frame(enum hg_link link, const uint8_t *frame, uint32_t length)
{
    struct hg_cursor cursor = {frame, frame + length, NULL, HG_UNKNOWN_LENGTH, HG_TYPE_ETHERNET};
    if (HG_LIKELY(link == HG_LINK_ETHERNET))
        return cursor;
    struct hg_link_layout layout = hg_link_layout(link);
    if (!hg_skip(&cursor, layout.size))
        cursor.type = HG_TYPE_NONE;
    else
        cursor.type = layout.type_at < 0 ? hg_type_by_version(&cursor) : hg_be16(frame + layout.type_at);
    return cursor;
}

HG_STEP void hg_note_type(struct hg_packet *trusted, uint32_t type)
{
    if (!trusted || type < HG_TYPE_LEAST || type == HG_TYPE_NONE)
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

/* Passes Ethernet headers, tags, LLC/SNAP and PPP, up to the first header of another kind. */
void hg_skip_tags(struct hg_cursor *cursor, struct hg_packet *trusted);

/* Passes those and MPLS label stacks, in any order. */
void hg_skip_tags_and_labels(struct hg_cursor *cursor, struct hg_packet *trusted);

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
    if (HG_LIKELY(cursor->type == HG_TYPE_IPV4 || cursor->type == HG_TYPE_IPV6)) {
        hg_note_type(trusted, cursor->type);
        return;
    }
    struct hg_cursor copy = *cursor; /* so that the caller's can stay in registers */
    hg_skip_tags_and_labels(&copy, trusted);
    *cursor = copy;
}
