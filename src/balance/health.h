/*
 * A sensor is down from the moment it fails. If it keeps failing, it waits longer each time to come back up.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero is a new sensor, which is up. */
struct hg_health {
    bool down;
    unsigned failures;   /* in a row, without a minute of uptime between them */
    uint64_t up_since;   /* nanoseconds */
    uint64_t failing_at; /* when it was last seen not to work */
};

/* Records whether the sensor works now, and returns whether down changed. The control thread calls it. */
bool hg_health_update(struct hg_health *health, bool working, uint64_t now);
