#include "wire/path.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include <bsd/stdlib.h>

#define SILENT_ROUNDS 6
#define UNCONFIRMED_ROUNDS 3

/* Seldom, since a switch counts each probe that is too long as an error. */
#define ROUNDS_BETWEEN_SEARCHES (60 * 1000 / HG_PROBE_INTERVAL_MS)

void hg_path_init(struct hg_path *path)
{
    *path = (struct hg_path){.session = arc4random() | 1, .state = HG_WIRE_READY, .mtu = HG_DEFAULT_MTU};
}

bool hg_path_is_silent(const struct hg_path *path)
{
    return path->silent_rounds > SILENT_ROUNDS;
}

bool hg_path_is_missing_answers(const struct hg_path *path)
{
    return path->silent_rounds > SILENT_ROUNDS / 2;
}

void hg_path_stop_waiting(struct hg_path *path)
{
    if (hg_path_is_missing_answers(path))
        path->silent_rounds = SILENT_ROUNDS + 1;
}

bool hg_path_is_new(const struct hg_path *path)
{
    return !path->boot && !path->silent_rounds;
}

/* Searches for the path's MTU: tries the highest first, then bisects. Returns 0 if there is none to try. */
static unsigned next_mtu_to_try(struct hg_path *path, unsigned highest_mtu)
{
    if (!path->rounds_to_search--) {
        path->rounds_to_search = ROUNDS_BETWEEN_SEARCHES;
        path->ceiling = highest_mtu;
        return highest_mtu > path->mtu ? highest_mtu : 0;
    }
    if (path->trial > path->mtu)
        path->ceiling = path->trial - 1;
    return path->ceiling > path->mtu ? (path->mtu + path->ceiling + 1) / 2 : 0;
}

unsigned hg_path_next_round(struct hg_path *path, unsigned highest_mtu, unsigned lengths[2])
{
    if (path->mtu > HG_DEFAULT_MTU &&
        (++path->unconfirmed_rounds > UNCONFIRMED_ROUNDS || path->mtu > highest_mtu)) {
        path->mtu = HG_DEFAULT_MTU;
        path->rounds_to_search = 0;
    }
    if (hg_path_is_silent(path))
        path->rounds_to_search = 0;

    /* The search runs only while answers come, so that a dead agent is not mistaken for a low MTU. */
    bool searching = path->boot && !path->silent_rounds;
    path->trial = searching ? next_mtu_to_try(path, highest_mtu) : 0;
    path->silent_rounds += !hg_path_is_silent(path);
    lengths[0] = path->mtu > HG_DEFAULT_MTU ? path->mtu : 0;
    lengths[1] = path->trial;
    return path->trial ? 2 : 1;
}

/* An agent that does not report its losses may have lost all that it dropped. */
static struct hg_wire_long_answer with_losses(const struct hg_wire_answer *answer)
{
    struct hg_wire_long_answer whole = {0};
    if (be32toh(answer->boot) >> 24 != HG_WIRE_REPORTS_LOSS)
        whole.lost = answer->dropped;
    else if (sizeof answer->control.ethernet + be16toh(answer->control.length) >= sizeof whole)
        memcpy(&whole, (const uint8_t *)answer, sizeof whole);
    return whole;
}

static void take_agent_loss(struct hg_path *path, const struct hg_wire_answer *answer)
{
    struct hg_wire_long_answer whole = with_losses(answer);
    uint64_t reported = be64toh(whole.lost);
    if (!path->boot) {
        /* Of what the agent had lost when it was first heard, only frames of this session can be ours. */
        path->reported_loss = reported - MIN(reported, MIN(be64toh(answer->sent), be64toh(answer->arrived)));
    } else if (answer->boot != path->boot) {
        path->agent_lost += path->agent_waiting;
        path->reported_loss = 0;
    }
    path->agent_lost += reported - MIN(reported, path->reported_loss);
    path->reported_loss = MAX(path->reported_loss, reported);
    path->agent_waiting = be64toh(whole.waiting);
    path->agent_stranded = MIN(be64toh(whole.stranded), path->agent_waiting);
}

void hg_path_reroute(struct hg_path *path)
{
    path->was_rerouted = path->awaits_count = true;
    path->mtu = HG_DEFAULT_MTU;
    path->rounds_to_search = 0;
}

/* The first estimate includes frames that were still on the new way, and comes down as those arrive. */
static void estimate_arrivals_by_old_way(struct hg_path *path, uint64_t sent_by_now)
{
    uint64_t most = sent_by_now - MIN(sent_by_now, path->lost + path->arrived);
    path->arrived_earlier = path->awaits_count ? most : MIN(path->arrived_earlier, most);
    path->awaits_count = false;
}

void hg_path_take_answer(struct hg_path *path, const struct hg_wire_answer *answer, uint64_t sent_by_now)
{
    if (answer->session != path->session)
        return;
    path->silent_rounds = 0;
    path->state = answer->state;
    if (be16toh(answer->probe_length) >= path->mtu) {
        path->mtu = be16toh(answer->probe_length);
        path->unconfirmed_rounds = 0;
    }

    take_agent_loss(path, answer);
    if (answer->boot != path->boot)
        path->arrived_earlier += path->arrived;
    path->boot = answer->boot;
    path->arrived = be64toh(answer->arrived);
    if (path->was_rerouted)
        estimate_arrivals_by_old_way(path, sent_by_now);
    path->agent_delivered = be64toh(answer->delivered);
    path->agent_dropped = be64toh(answer->dropped);

    /* Every frame that was sent before the probe has arrived by now, or is lost. */
    uint64_t sent = be64toh(answer->sent), arrived = path->arrived_earlier + path->arrived;
    if (sent > arrived)
        path->lost = MAX(path->lost, sent - arrived);
}

void hg_path_leave_loss_to(struct hg_path *other, const struct hg_path *path)
{
    other->reported_loss = MAX(other->reported_loss, path->reported_loss);
    other->agent_waiting = other->agent_stranded = 0;
}

struct hg_path_loss hg_path_loss(const struct hg_path *path, uint64_t sent)
{
    if (!hg_path_is_silent(path))
        return (struct hg_path_loss){path->lost, path->agent_lost};
    uint64_t unconfirmed = sent - MIN(sent, path->arrived_earlier + path->arrived);
    return (struct hg_path_loss){MAX(path->lost, unconfirmed), path->agent_lost + path->agent_waiting};
}
