/* The sensors, by slot. One that a reload removes keeps its slot and its counts until the slot is needed. */
#pragma once

#include "balance/standing.h"
#include "control/path.h"
#include "engine/engine.h"

struct hg_member {
    struct hg_sensor sensor;
    bool removed, draining;
    bool retired; /* removed long enough ago that no frame is still on its way to it */
    uint64_t removed_at;
    struct hg_standing standing;
    struct hg_tally baseline; /* what the slot had counted before this sensor */

    uint64_t position, unread_since; /* of a ring */
    uint64_t failures, failed_at;    /* of a relay */
    struct hg_path path;             /* to an agent */
};

struct hg_roster {
    struct hg_engine *engine;
    unsigned slots;
    unsigned share, depth; /* what each queue may hold: in principle, and for now */
    struct hg_member members[HG_MAX_SENSORS];
    struct hg_tally past[HG_MAX_GROUPS]; /* of sensors whose slots have been used again */
};

#define HG_FOR_EACH_MEMBER(member, roster)                                                                   \
    for (__typeof__ (&(roster)->members[0])(member) = (roster)->members;                                     \
         (member) < (roster)->members + (roster)->slots; (member)++)

/* Makes the configuration's sensors the present ones, or fails and leaves those as they were. */
int hg_roster_apply(struct hg_roster *roster, const struct hg_config *config, struct hg_error *error);

/*
 * An unread ring keeps what it held before a reload removed it or shrank its share. Takes that from the
 * other queues, so that it is not missing at the inputs. Returns whether depth changed.
 */
bool hg_roster_share_out(struct hg_roster *roster);

/* Closes sensors that were removed before this time. Returns whether all the removed are closed. */
bool hg_roster_retire(struct hg_roster *roster, uint64_t removed_before);

/* Removes them all, and waits a little for files to be written. Returns false if one is stuck. */
bool hg_roster_close(struct hg_roster *roster);

/* The present sensors with this name, identity or family. Returns their number, or 0 with an error. */
unsigned hg_roster_find(struct hg_roster *roster, const char *name, struct hg_member *found[HG_MAX_SENSORS],
                        struct hg_error *error);

struct hg_tally hg_member_tally(const struct hg_roster *roster, const struct hg_member *member);

static inline const struct hg_sensor_ops *hg_member_ops(const struct hg_member *member)
{
    return hg_sensor_ops(member->sensor.config.kind);
}

static inline bool hg_member_is_probed(const struct hg_member *member)
{
    return !member->removed && member->sensor.config.kind == HG_SENSOR_AGENT && member->sensor.config.health;
}

/* "up", "down" or "draining". */
const char *hg_member_state(const struct hg_member *member);
