/* Whether a sensor is used: not from the moment it fails, and after a growing wait if it keeps failing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero is a new sensor, which is up. */
struct hg_health {
    bool down;
    unsigned failures;   /* in a row, without a calm minute between them */
    uint64_t up_since;   /* nanoseconds */
    uint64_t failing_at; /* when it was last seen not to work */
};

/* Returns whether down changed. */
bool hg_health_update(struct hg_health *health, bool working, uint64_t now);
