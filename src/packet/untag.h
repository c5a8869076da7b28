/* A frame as it would be without its tags, for programs that expect IP right behind the link header. */
#pragma once

#include "packet/link.h"

#define HG_LONGEST_LINK_HEADER 20

/* Returns false if a copy would surely be no different. */
static inline bool hg_needs_untagged_copy(enum hg_link link, const uint8_t *frame, uint32_t length)
{
    struct hg_link_layout layout = hg_link_layout(link);
    return link == HG_LINK_LOOPBACK ||
           (layout.type_at >= 0 && length >= layout.size && !hg_is_ip(hg_be16(frame + layout.type_at)));
}

/*
 * Writes a header of copy_link, followed by what lies behind the frame's link headers, tags and labels.
 * Tunnels stay. copy needs room for HG_LONGEST_LINK_HEADER more bytes than length. Returns the copy's length.
 */
uint32_t hg_copy_untagged(enum hg_link link, const uint8_t *frame, uint32_t length, enum hg_link copy_link,
                          uint8_t *copy);
