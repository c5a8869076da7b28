/* What the dataplane must know in order to start. What can change while it runs is in snapshot.h. */
#pragma once

#include "datapath/modes.h"
#include "flow/table.h"
#include "port/port_table.h"

struct hg_dataplane_conf {
    struct hg_port_table ports; /* found, and not started yet */
    bool is_agent;              /* the inputs bring wrapped frames */
    uint16_t ethertype;         /* of wrapped frames */

    enum hg_mode mode;
    enum hg_idle idle;
    unsigned rx_lcores, tx_lcores; /* 0 chooses automatically */

    uint32_t buffers;      /* 0 chooses automatically */
    unsigned sensor_rings; /* how many sensors are fed through a ring */

    struct hg_flow_options flows; /* the capacity is that of all workers together; 0 chooses it */
};
