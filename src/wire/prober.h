/* The daemon's side of the health protocol: probes out of a port, and answers in. For the control thread. */
#pragma once

#include <headgate/wire.h>

#include "port/port.h"
#include "wire/key_settings.h"

struct hg_probe {
    const uint8_t *agent_mac;
    uint32_t session;
    uint64_t sent; /* frames sent to the agent so far */
    struct hg_key_settings key_settings;
};

/*
 * Hands the probe to the lcore that sends on the port, padded to test an MTU if padded_to is not 0.
 * ethertype is the wrapping one. A probe for which there is no room is lost, as it could be on the wire.
 */
void hg_send_probe(const struct hg_port *port, uint16_t ethertype, const struct hg_probe *probe,
                   unsigned padded_to);

typedef void hg_answer_fn(void *context, const struct hg_port *port, const struct hg_wire_answer *answer);

/* Polls an output port, and calls take for each well-formed answer that is addressed to it. */
void hg_read_answers(const struct hg_port *port, uint16_t ethertype, hg_answer_fn *take, void *context);
