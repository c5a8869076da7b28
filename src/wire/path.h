/* What a daemon knows of one agent and the way to it. Pure: it counts rounds of probes, not time. */
#pragma once

#include <stdbool.h>

#include <headgate/wire.h>

#define HG_PROBE_INTERVAL_MS 50

struct hg_path {
    uint32_t session;
    enum hg_wire_state state;
    unsigned silent_rounds;

    unsigned mtu, unconfirmed_rounds;
    unsigned trial, ceiling; /* of the search for a higher MTU */
    unsigned rounds_to_search;

    uint32_t boot;
    uint64_t arrived_earlier, arrived; /* before the agent's last restart, and since */
    uint64_t lost, agent_delivered, agent_dropped;
};

/* A new agent is taken as ready, so that all start with their shares. */
void hg_path_init(struct hg_path *path);

/* Starts a round. Returns how many probes to send; lengths has theirs, 0 standing for the shortest. */
unsigned hg_path_next_round(struct hg_path *path, unsigned highest_mtu, unsigned lengths[2]);

void hg_path_take_answer(struct hg_path *path, const struct hg_wire_answer *answer);

bool hg_path_is_silent(const struct hg_path *path);

/* Whether it is at least half-way to being silent. */
bool hg_path_is_missing_answers(const struct hg_path *path);

/* Whether it has had no round yet. */
bool hg_path_is_new(const struct hg_path *path);
