/* What one lcore could not see into. */
#pragma once

#include "flow/commonest.h"

struct hg_unseen_stats {
    uint64_t not_ip, foreign_tunnels, left_wrapped;
    struct hg_commonest ethertypes;  /* each hash is the EtherType itself, or 0 for none */
    struct hg_commonest tunnel_ends; /* each key is two addresses, the lower first */
};
