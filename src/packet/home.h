/* The site's own networks. */
#pragma once

#include <headgate/limits.h>

#include "base/prefix.h"

struct hg_home {
    unsigned count;
    struct hg_prefix prefixes[HG_MAX_HOME_PREFIXES];
};

/* Returns false if there is no room. */
bool hg_home_add(struct hg_home *home, const struct hg_prefix *prefix);

bool hg_home_holds(const struct hg_home *home, const uint8_t *address, unsigned width);
