/*
 * What a daemon knows about one agent and the path to it. It does no I/O, and counts time in rounds of
 * probes. Only the control thread changes it.
 */
#pragma once

#include <stdbool.h>

#include <headgate/wire.h>

#define HG_PROBE_INTERVAL_MS 50

struct hg_path {
    uint32_t session;
    enum hg_wire_state state;
    unsigned silent_rounds;

    unsigned mtu, unconfirmed_rounds;
    unsigned trial, ceiling; /* the MTU under test, and the highest that may still work */
    unsigned rounds_to_search;

    uint32_t boot;
    bool was_rerouted, awaits_count;   /* see hg_path_reroute */
    uint64_t arrived_earlier, arrived; /* before the agent's last restart, and since */
    uint64_t lost, agent_delivered, agent_dropped;

    uint64_t reported_loss; /* the agent's own count, which covers earlier sessions too */
    uint64_t agent_lost, agent_waiting, agent_stranded;
};

/* Starts a new session. The agent is assumed to be ready, so that it gets its share from the first frame. */
void hg_path_init(struct hg_path *path);

/*
 * Starts a round of probes, and returns how many to send. lengths gets the size to pad each to, or 0 for no
 * padding. highest_mtu bounds the search for the path's MTU.
 */
unsigned hg_path_next_round(struct hg_path *path, unsigned highest_mtu, unsigned lengths[2]);

/*
 * Call it when the agent is reached out of another port. It then counts the frames as another daemon's, so
 * what was sent the old way and not yet known to be lost is taken to have arrived.
 */
void hg_path_reroute(struct hg_path *path);

/*
 * Updates the state, MTU and counts from an answer, given the frames sent by now. An answer from another
 * session is ignored.
 */
void hg_path_take_answer(struct hg_path *path, const struct hg_wire_answer *answer, uint64_t sent_by_now);

/*
 * An agent with several inputs reports all its loss on each. Call this after path has taken an answer, for
 * another path to the same agent, so that the two count that loss once.
 */
void hg_path_leave_loss_to(struct hg_path *other, const struct hg_path *path);

/* Frames that did not get to a sensor, although the daemon had sent them. */
struct hg_path_loss {
    uint64_t on_wire, in_agent;
};

/*
 * Returns the loss in this session, given the frames sent so far. While the agent is silent, whatever it has
 * not confirmed counts as lost. So the counts fall again if only its answers were lost.
 */
struct hg_path_loss hg_path_loss(const struct hg_path *path, uint64_t sent);

/* Returns whether so many rounds in a row went unanswered that the agent counts as down. */
bool hg_path_is_silent(const struct hg_path *path);

/* Returns whether more than half that many rounds in a row went unanswered. */
bool hg_path_is_missing_answers(const struct hg_path *path);

/* Call it when the probes end. An agent that is missing answers then counts as silent. */
void hg_path_stop_waiting(struct hg_path *path);

/* Returns whether the agent has had no round of probes, and has not answered, yet. */
bool hg_path_is_new(const struct hg_path *path);
