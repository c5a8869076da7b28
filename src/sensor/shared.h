/* A ring that another process reads, as the control thread sees it. It is never freed. */
#pragma once

#include <stdint.h>

#include "config/config.h"

struct hg_shared_ring;

const struct hg_sensor_config *hg_shared_ring_config(const struct hg_shared_ring *ring);

/* How many frames readers have taken out so far. */
uint64_t hg_shared_ring_position(struct hg_shared_ring *ring);

/* Promises that no living process holds a frame taken before this position, so the lender may reuse them. */
void hg_shared_ring_forfeit(struct hg_shared_ring *ring, uint64_t position);
