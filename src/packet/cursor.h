/* A place in a frame, from which no read can pass the end of the packet that surrounds it. */
#pragma once

#include "packet/fields.h"

/* For hg_cursor.missing, where no header says how long the whole is. */
#define HG_UNKNOWN_LENGTH (UINT32_C(1) << 30)

struct hg_cursor {
    const uint8_t *at;
    const uint8_t *end;  /* of the capture or of the innermost declared length, whichever comes first */
    const uint8_t *macs; /* the last Ethernet header since the last IP header, or NULL */
    uint32_t missing;    /* bytes declared beyond end: cut off, or in other fragments */
    uint32_t type;       /* what starts here: an EtherType or HG_TYPE_NONE */
};

HG_STEP uint32_t hg_readable(const struct hg_cursor *cursor)
{
    return (uint32_t)(cursor->end - cursor->at);
}

HG_STEP uint32_t hg_declared(const struct hg_cursor *cursor)
{
    return hg_readable(cursor) + cursor->missing;
}

HG_STEP bool hg_has(const struct hg_cursor *cursor, uint32_t size)
{
    return HG_LIKELY(cursor->end - cursor->at >= size);
}

/* Moves on, unless fewer bytes are left. */
HG_STEP bool hg_skip(struct hg_cursor *cursor, uint32_t size)
{
    if (!hg_has(cursor, size))
        return false;
    cursor->at += size;
    return true;
}

/* Limits the cursor to the size that a header declares, so that padding and trailers are not read. */
HG_STEP void hg_narrow(struct hg_cursor *cursor, uint32_t size)
{
    if (hg_has(cursor, size)) {
        cursor->end = cursor->at + size;
        cursor->missing = 0;
    } else {
        cursor->missing = size - hg_readable(cursor);
    }
}

/* The type of an IP packet that only its own version announces. */
HG_STEP uint32_t hg_type_by_version(const struct hg_cursor *cursor)
{
    unsigned version = hg_has(cursor, 1) ? hg_ip_version(cursor->at) : 0;
    return version == 4 ? HG_TYPE_IPV4 : version == 6 ? HG_TYPE_IPV6 : HG_TYPE_NONE;
}
