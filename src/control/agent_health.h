/* Runs the wire's health protocol: a daemon probes its agents, and an agent answers its daemons. */
#pragma once

#include "control/control.h"

/* In a daemon: reads the answers, and sends the next round of probes if it is due. Returns whether an MTU
 * changed. */
bool hg_probe_agents(struct hg_control *control, uint64_t now);

/* Probes the agents that were just added, so that they learn the key and count from the first frame. */
void hg_probe_new_agents(struct hg_control *control);

/* In an agent: makes what answers on its inputs. Release it with free. */
struct hg_answerer *hg_answerer_for(const struct hg_control *control);

/* In an agent: answers with this state and its counts. Returns whether it adopted other key settings. */
bool hg_answer_daemons(struct hg_control *control, enum hg_wire_state state, uint64_t now);
