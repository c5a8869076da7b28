/*
 * The agent's side of the health protocol: it answers the daemons' probes, and learns their key settings
 * from them. For the control thread.
 */
#pragma once

#include "port/port_table.h"
#include "wire/key_settings.h"
#include "wire/unwrap.h"

struct hg_answerer_conf {
    const struct hg_port_table *ports;
    struct rte_ring *probes; /* that the RX lcores have received */
    /* By input: the counts of each RX lcore that reads it, and then NULL. */
    const struct hg_wire_stats *arrived[HG_MAX_INPUTS][HG_MOST_SENDER_QUEUES + 1];
    uint16_t ethertype; /* the wrapping one */
};

/* What an agent tells every daemon about itself. */
struct hg_agent_report {
    enum hg_wire_state state;
    uint64_t delivered, dropped, lost, waiting, stranded;
};

/* Returns an answerer that knows no daemon yet. Release it with free. */
struct hg_answerer *hg_answerer_create(struct hg_answerer_conf conf);

/*
 * Answers the probes that have come, and tells every daemon of a change of state. Returns whether it adopted
 * other key settings.
 */
bool hg_answerer_poll(struct hg_answerer *answerer, const struct hg_agent_report *report, uint64_t now);

/* Sets the wrapping EtherType, which a reload may change. */
void hg_answerer_set_ethertype(struct hg_answerer *answerer, uint16_t ethertype);

/* Returns the key settings that were learnt from a daemon, or NULL until a probe has come. */
const struct hg_key_settings *hg_answerer_adopted(const struct hg_answerer *answerer);
