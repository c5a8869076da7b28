/* Cuts a frame down for a group. */
#pragma once

#include "packet/packet.h"

struct hg_trim {
    uint32_t snaplen; /* 0 for none */
    bool strip_vlan, decap;
};

struct hg_trimmed {
    uint32_t start, length; /* what is left */
    uint32_t removed;       /* bytes of wrappers and tags, by which the length on the wire shrinks too */
    bool unwrapped;         /* a tunnel was removed */
};

/* Only a link header with an EtherType can stand before whatever a tunnel carries. */
static inline bool hg_can_decap(enum hg_link link)
{
    return link == HG_LINK_ETHERNET || link == HG_LINK_COOKED || link == HG_LINK_COOKED2;
}

/* Decapsulates, strips the tags of what remains, then snaps. packet may describe another copy of frame. */
struct hg_trimmed hg_trim_frame(const struct hg_trim *trim, enum hg_link link, uint8_t *frame,
                                uint32_t length, const struct hg_packet *packet);
