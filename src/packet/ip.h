/* IPv4 and IPv6, with their fragments, extension headers and AH. */
#pragma once

#include "packet/cursor.h"

#define HG_EXTENSION_SIZE 8

/* The size of the fixed IP header at the cursor, if its type announces one and it can be read; else 0. */
HG_STEP uint32_t hg_ip_header_at(const struct hg_cursor *cursor)
{
    if (HG_LIKELY(cursor->type == HG_TYPE_IPV4))
        return hg_has(cursor, HG_IPV4_SIZE) && cursor->at[0] >= 0x45 && cursor->at[0] <= 0x4f ? HG_IPV4_SIZE
                                                                                              : 0;
    return cursor->type == HG_TYPE_IPV6 && hg_has(cursor, HG_IPV6_SIZE) && hg_ip_version(cursor->at) == 6
               ? HG_IPV6_SIZE
               : 0;
}

HG_STEP uint32_t hg_ipv4_header_size(const uint8_t *ip)
{
    return (ip[0] & 0xfU) * 4;
}

/* The length that a readable IP header declares, or 0 where segmentation offload or a jumbogram left it open.
 */
HG_STEP uint32_t hg_ip_length(const struct hg_cursor *cursor)
{
    if (cursor->type == HG_TYPE_IPV4)
        return hg_ipv4_length(cursor->at);
    uint32_t payload = hg_ipv6_payload_length(cursor->at);
    /* An empty packet declares 0 as well, but no more than padding follows it. */
    if (HG_UNLIKELY(!payload) && hg_has(cursor, HG_IPV6_SIZE + HG_TCP_SIZE) &&
        hg_ipv6_tuple(cursor->at).protocol != IPPROTO_NONE)
        return 0;
    return HG_IPV6_SIZE + payload;
}

/* Ends the cursor where the IP packet ends. A length too small for the header still covers the addresses. */
HG_STEP void hg_narrow_to_ip(struct hg_cursor *cursor)
{
    uint32_t length = hg_ip_length(cursor);
    if (HG_LIKELY(length))
        hg_narrow(cursor, length < HG_IPV4_SIZE ? HG_IPV4_SIZE : length);
}

/*
 * Notes a level of fragmentation in levels, which is NULL in a quote. The cursor is header_size bytes before
 * the piece. Returns whether headers follow that may be read.
 */
HG_STEP bool hg_enter_fragment(struct hg_cursor *cursor, uint32_t header_size, struct hg_fragment fragment,
                               struct hg_packet *levels)
{
    if (levels) {
        /*
         * With no room to record the level, stop here, so that the first fragment is steered like the later
         * ones.
         */
        if (levels->fragment_count == HG_MAX_FRAGMENT_LEVELS)
            return false;
        uint32_t size = cursor->missing < HG_UNKNOWN_LENGTH ? hg_declared(cursor) : hg_readable(cursor);
        fragment.length = (uint16_t)(size > header_size ? size - header_size : 0);
        fragment.bytes = hg_has(cursor, header_size) ? cursor->at + header_size : cursor->end;
        fragment.captured = (uint16_t)(cursor->end - fragment.bytes);
        levels->fragments[levels->fragment_count++] = fragment;
    }
    cursor->missing = HG_UNKNOWN_LENGTH;
    return fragment.offset == 0;
}

HG_STEP bool hg_skip_ipv4_header(struct hg_cursor *cursor, const struct hg_tuple *tuple,
                                 struct hg_packet *levels)
{
    const uint8_t *ip = cursor->at;
    uint32_t size = hg_ipv4_header_size(ip);
    if (HG_UNLIKELY(hg_ipv4_is_fragment(ip))) {
        struct hg_fragment fragment = {
            .addresses = tuple->addresses,
            .header = ip,
            .id = hg_be16(ip + 4),
            .offset = (uint16_t)((hg_be16(ip + 6) & HG_IPV4_OFFSET) * 8),
            .width = HG_IPV4,
            .protocol = tuple->protocol,
            .more = hg_be16(ip + 6) & HG_IPV4_MORE,
        };
        if (!hg_enter_fragment(cursor, size, fragment, levels))
            return false;
    }
    return hg_skip(cursor, size);
}

HG_STEP bool hg_enter_ipv6_fragment(struct hg_cursor *cursor, const struct hg_tuple *tuple,
                                    struct hg_packet *levels)
{
    struct hg_fragment fragment = {
        .addresses = tuple->addresses,
        .header = cursor->at,
        .id = be32toh(hg_load32(cursor->at + 4)),
        .offset = hg_be16(cursor->at + 2) & 0xfff8,
        .width = HG_IPV6,
        .more = cursor->at[3] & 1,
    };
    bool atomic = !fragment.offset && !fragment.more;
    return atomic || hg_enter_fragment(cursor, HG_EXTENSION_SIZE, fragment, levels);
}

HG_STEP bool hg_is_extension(struct hg_tuple tuple)
{
    uint8_t protocol = tuple.protocol;
    return protocol == IPPROTO_AH ||
           (tuple.width == HG_IPV6 && (hg_is_ipv6_option(protocol) || protocol == IPPROTO_FRAGMENT));
}

HG_STEP bool hg_skip_extension(struct hg_cursor *cursor, struct hg_tuple *tuple, struct hg_packet *levels)
{
    if (!hg_has(cursor, HG_EXTENSION_SIZE))
        return false;
    uint8_t kind = tuple->protocol;
    tuple->protocol = cursor->at[0];
    if (kind == IPPROTO_FRAGMENT)
        return hg_enter_ipv6_fragment(cursor, tuple, levels) && hg_skip(cursor, HG_EXTENSION_SIZE);
    return hg_skip(cursor, HG_EXTENSION_SIZE + cursor->at[1] * (kind == IPPROTO_AH ? 4U : 8U));
}

/*
 * Whether the cursor is at a packet that needs none of the care above: whole, with a length that fits, and
 * with no option, extension or fragment. Its type must be IP.
 */
HG_STEP bool hg_ip_is_simple(const struct hg_cursor *cursor)
{
    const uint8_t *ip = cursor->at;
    if (cursor->type == HG_TYPE_IPV4)
        return hg_has(cursor, HG_IPV4_SIZE) && ip[0] == 0x45 && hg_ipv4_length(ip) >= HG_IPV4_SIZE &&
               hg_has(cursor, hg_ipv4_length(ip)) && !hg_ipv4_is_fragment(ip) &&
               !hg_is_extension(hg_ipv4_tuple(ip));
    return hg_ip_header_at(cursor) && hg_ipv6_payload_length(ip) && hg_has(cursor, hg_ip_length(cursor)) &&
           !hg_is_extension(hg_ipv6_tuple(ip));
}

/* Reads a readable IP header and its extensions. Returns whether the cursor reached the transport header. */
HG_STEP bool hg_cross_ip(struct hg_cursor *cursor, struct hg_tuple *tuple, struct hg_packet *levels)
{
    if (cursor->type == HG_TYPE_IPV4) {
        *tuple = hg_ipv4_tuple(cursor->at);
        if (!hg_skip_ipv4_header(cursor, tuple, levels))
            return false;
    } else {
        *tuple = hg_ipv6_tuple(cursor->at);
        cursor->at += HG_IPV6_SIZE;
    }
    while (HG_UNLIKELY(hg_is_extension(*tuple)))
        if (!hg_skip_extension(cursor, tuple, levels))
            return false;
    return true;
}
