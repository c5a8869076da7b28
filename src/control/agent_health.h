/* The health protocol, run on the control thread: a daemon probes its agents, and they answer. */
#pragma once

#include "control/control.h"

/*
 * In a daemon: reads the answers, and sends the next round of probes if it is due. Returns whether the MTU of
 * the path to any agent changed.
 */
bool hg_probe_agents(struct hg_control *control, uint64_t now);

/* Probes the agents that were just added, so that they learn the key and count from the first frame. */
void hg_probe_new_agents(struct hg_control *control);

/* In an agent: creates the answerer for the probes that arrive on its inputs. Release it with free. */
struct hg_answerer *hg_answerer_for(const struct hg_control *control);

/* In an agent: answers with this state and its counts. Returns whether it adopted other key settings. */
bool hg_answer_daemons(struct hg_control *control, enum hg_wire_state state, uint64_t now);
