/* Recognises what headgate itself has sent to a VXLAN sensor, however many routers it has passed since. */
#pragma once

#include <headgate/limits.h>

#include "packet/cursor.h"

/* A hash set of the sensors' tunnels. It starts out zeroed. */
struct hg_own_vxlan {
    unsigned count;
    uint64_t slots[4 * HG_MAX_SENSORS];
};

/* Adds one sensor's tunnel. There is room for every sensor. */
void hg_own_vxlan_add(struct hg_own_vxlan *own, const struct hg_prefix *local, const struct hg_prefix *remote,
                      uint32_t vni);

/*
 * Whether the packet is in one of these tunnels, or is an ICMP error about one. Sent on, such an error would
 * cause the next. The cursor is at the transport header.
 */
bool hg_is_own_vxlan(const struct hg_own_vxlan *own, struct hg_cursor cursor, struct hg_tuple tuple);
