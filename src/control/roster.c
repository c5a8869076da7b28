#include "control/roster.h"

#include <unistd.h>

#define LONGEST_CLOSE (5 * HG_SECOND)
#define LONGEST_PAUSE (200 * HG_MILLISECOND) /* less than it takes for an agent to count as silent */
#define SHALLOWEST 128u

static struct hg_tally slot_tally(const struct hg_roster *roster, const struct hg_member *member)
{
    const struct hg_relay *relay = &member->sensor.relay;
    struct hg_tally tally = hg_engine_tally(roster->engine, member->sensor.slot);
    if (hg_member_ops(member)->open && !hg_member_ops(member)->shared) {
        tally.delivered = relay->written;
        tally.bytes = relay->written_bytes;
        tally.dropped[HG_GROUP_DROP_SEND_FAILED] += relay->failed;
    }
    return tally;
}

struct hg_tally hg_member_tally(const struct hg_roster *roster, const struct hg_member *member)
{
    struct hg_tally tally = slot_tally(roster, member);
    hg_tally_add(&tally, &member->baseline, -1);
    return tally;
}

const char *hg_member_state(const struct hg_member *member)
{
    return member->standing.down ? "down" : member->draining ? "draining" : "up";
}

static struct hg_member *with_identity(struct hg_roster *roster, const char *identity)
{
    HG_FOR_EACH_MEMBER (member, roster)
        if (strcmp(member->sensor.config.identity, identity) == 0)
            return member;
    return NULL;
}

/* A shared ring is never given up, since a reader keeps its pointer; nor can another ring become one. */
static struct hg_member *free_slot(struct hg_roster *roster, const struct hg_sensor_config *config,
                                   const bool wanted[])
{
    if (roster->slots < HG_MAX_SENSORS) {
        struct hg_member *member = &roster->members[roster->slots];
        member->sensor.slot = (uint8_t)roster->slots++;
        member->removed = member->retired = true;
        return member;
    }
    struct hg_member *oldest = NULL;
    HG_FOR_EACH_MEMBER (member, roster) {
        bool ring_in_way =
            member->sensor.ring && (hg_member_ops(member)->shared || hg_sensor_ops(config->kind)->shared);
        if (member->retired && !wanted[member->sensor.slot] && !ring_in_way &&
            (!oldest || member->removed_at < oldest->removed_at))
            oldest = member;
    }
    return oldest;
}

static int find_port(struct hg_roster *roster, const struct hg_config *config, struct hg_sensor *sensor,
                     struct hg_error *error)
{
    struct hg_engine *engine = roster->engine;
    const struct hg_port *outputs = engine->ports + engine->input_count, *port = outputs;
    if (sensor->config.kind == HG_SENSOR_PORT) {
        port = hg_engine_port(engine, sensor->config.target);
        if (!port || port < outputs + config->outputs.count)
            return hg_refuse(error, "it needs a port of its own, which needs a restart");
    } else if (*sensor->config.output) {
        port = hg_engine_port(engine, sensor->config.output);
    }
    sensor->port = port->id;
    sensor->ethertype = config->ethertype;
    memcpy(sensor->port_mac, port->mac, sizeof sensor->port_mac);
    return 0;
}

/* The kernel takes a moment to remove a tap. Returns false if the sensor's thread has still not ended. */
static bool finish_closing(struct hg_roster *roster, struct hg_member *member)
{
    uint64_t deadline = hg_engine_now(roster->engine) + LONGEST_PAUSE;
    while (!hg_relay_stop(&member->sensor.relay) && hg_engine_now(roster->engine) < deadline)
        usleep(1000);
    return !member->sensor.relay.running;
}

/* Puts the sensor in the slot of a removed one, still as removed, and opens it unless it is still open. */
static int seat(struct hg_roster *roster, struct hg_member *member, const struct hg_config *config,
                const struct hg_sensor_config *sensor, struct hg_error *error)
{
    /* Parked frames are still to be counted, and stay with the slot. */
    struct hg_tally past = hg_member_tally(roster, member);
    past.dropped[HG_GROUP_DROP_PARKED] = 0;
    hg_tally_add(&roster->past[member->sensor.config.group], &past, 1);

    member->sensor.config = *sensor;
    member->sensor.socket = roster->engine->ports[0].socket;
    member->baseline = slot_tally(roster, member);
    member->baseline.dropped[HG_GROUP_DROP_PARKED] = 0;
    member->standing = (struct hg_standing){0};
    member->draining = false;
    member->unread_since = member->failed_at = 0;
    hg_path_init(&member->path);

    const struct hg_sensor_ops *ops = hg_member_ops(member);
    if (!ops->open)
        return find_port(roster, config, &member->sensor, error);
    if (member->sensor.relay.stopping && !finish_closing(roster, member))
        return hg_fail(error, "it is still being closed; reload again in a moment");
    return member->sensor.relay.running ? 0 : ops->open(&member->sensor, error);
}

static void commit(struct hg_roster *roster, const struct hg_config *config, struct hg_member *const chosen[],
                   const bool wanted[])
{
    HG_FOR_EACH_MEMBER (member, roster) {
        if (!member->removed && !wanted[member->sensor.slot])
            member->removed_at = hg_engine_now(roster->engine);
        member->removed = !wanted[member->sensor.slot];
        member->retired &= member->removed;
    }
    for (unsigned i = 0; i < config->sensor_count; i++) {
        chosen[i]->sensor.config = config->sensors[i];
        if (chosen[i]->sensor.ring)
            chosen[i]->sensor.ring->config = config->sensors[i];
    }
}

/* Of the sensors that were seated in vain, closes those that were opened for it. */
static void undo(struct hg_member *const chosen[], unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (!chosen[i]->retired || !chosen[i]->sensor.relay.running)
            continue;
        while (!hg_relay_stop(&chosen[i]->sensor.relay))
            usleep(100);
        if (hg_member_ops(chosen[i])->undo)
            hg_member_ops(chosen[i])->undo(&chosen[i]->sensor);
    }
}

int hg_roster_apply(struct hg_roster *roster, const struct hg_config *config, struct hg_error *error)
{
    unsigned depth = hg_engine_depth(roster->engine, config, error);
    if (!depth)
        return -1;
    struct hg_member *chosen[HG_MAX_SENSORS];
    bool wanted[HG_MAX_SENSORS] = {0};
    for (unsigned i = 0; i < config->sensor_count; i++)
        if ((chosen[i] = with_identity(roster, config->sensors[i].identity)))
            wanted[chosen[i]->sensor.slot] = true;

    for (unsigned i = 0; i < config->sensor_count; i++) {
        const struct hg_sensor_config *sensor = &config->sensors[i];
        if (!chosen[i] && !(chosen[i] = free_slot(roster, sensor, wanted)))
            hg_error_set(
                error, HG_BAD_USAGE,
                "there is room for %d sensors, with rings that were removed and sensors that are being "
                "removed; remove first and add in another reload, or restart",
                HG_MAX_SENSORS);
        if (!chosen[i] || (chosen[i]->removed && seat(roster, chosen[i], config, sensor, error))) {
            undo(chosen, i);
            return hg_error_locate(error, "sensor %s", sensor->identity);
        }
        wanted[chosen[i]->sensor.slot] = true;
    }
    commit(roster, config, chosen, wanted);
    roster->share = depth;
    hg_roster_share_out(roster);
    return 0;
}

bool hg_roster_share_out(struct hg_roster *roster)
{
    unsigned spare = roster->engine->buffers_for_queues, queues = spare / roster->share;
    HG_FOR_EACH_MEMBER (member, roster) {
        unsigned held = member->sensor.ring ? member->sensor.ring->gate.load : 0;
        if (held <= (member->removed ? 0 : roster->share + HG_BURST))
            continue;
        spare -= RTE_MIN(held, spare);
        queues -= !member->removed && queues > 1;
    }
    unsigned before = roster->depth, left = RTE_MAX(spare / queues, SHALLOWEST);
    roster->depth = RTE_MIN(left, roster->share);
    return roster->depth != before;
}

bool hg_roster_retire(struct hg_roster *roster, uint64_t removed_before)
{
    bool all = true;
    HG_FOR_EACH_MEMBER (member, roster) {
        if (!member->removed || member->retired)
            continue;
        member->retired = member->removed_at < removed_before && hg_relay_stop(&member->sensor.relay);
        all &= member->retired;
    }
    return all;
}

bool hg_roster_close(struct hg_roster *roster)
{
    HG_FOR_EACH_MEMBER (member, roster)
        member->removed = true;
    uint64_t deadline = hg_engine_now(roster->engine) + LONGEST_CLOSE;
    while (!hg_roster_retire(roster, UINT64_MAX)) {
        if (hg_engine_now(roster->engine) > deadline)
            return false;
        usleep(1000);
    }
    return true;
}

unsigned hg_roster_find(struct hg_roster *roster, const char *name, struct hg_member *found[HG_MAX_SENSORS],
                        struct hg_error *error)
{
    const char *names[HG_MAX_SENSORS];
    unsigned count = 0, present = 0;
    HG_FOR_EACH_MEMBER (member, roster) {
        const struct hg_sensor_config *config = &member->sensor.config;
        if (member->removed)
            continue;
        names[present++] = config->name;
        if (strcmp(name, config->name) == 0 || strcmp(name, config->identity) == 0) {
            found[0] = member;
            return 1;
        }
        size_t kind = strlen(hg_sensor_kind_names[config->kind]) + 1;
        bool with_kind = strncmp(name, config->identity, kind) == 0;
        if (strcmp(name, config->family) == 0 || (with_kind && strcmp(name + kind, config->family) == 0))
            found[count++] = member;
    }
    if (!count)
        hg_error_set(error, HG_BAD_USAGE,
                     "there is no sensor '%.100s'; did you mean '%s'? status lists them all", name,
                     hg_nearest(name, names, present));
    return count;
}
