/*
 * The state of a daemon or an agent, outside the datapath. It belongs to the control thread, which runs the
 * event loop and alone may call these functions.
 */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "control/policy_builder.h"
#include "control/sensor_table.h"
#include "control/snapshot_builder.h"
#include "secondary/readers.h"
#include "serve/exporters.h"
#include "serve/server.h"

/* A snapshot that has been replaced, but that an lcore may still be using. */
struct hg_retired_snapshot {
    struct hg_snapshot *snapshot;
    uint64_t token;
    struct hg_call *call; /* if not NULL, it gets the result once no lcore uses the snapshot */
    json_t *result;
    /* The call also waits, for a while, until its change is in the state file. */
    uint64_t state_token, called_at;
    struct hg_retired_snapshot *next;
};

struct hg_lcore_watch {
    uint64_t polls, busy; /* the lcore's counters at the last check */
    double load;
    bool stuck;
};

struct hg_control {
    int argc;
    char **argv;
    struct hg_config *config;
    struct hg_policy *policy;
    struct hg_dataplane *dataplane;
    struct event_base *events;
    const struct hg_reader_program *const *reader_programs;
    struct hg_readers *readers;
    struct hg_server *server;
    struct hg_metrics *metrics;         /* or NULL */
    struct hg_feed_server *feed_server; /* NULL until there has been a feed */

    /* Held to change anything that the ledger shows, since telemetry reads it from other threads. */
    pthread_mutex_t lock;
    bool closed;

    struct hg_sensor_table sensor_table;
    struct hg_shunt_list *shunts;
    struct hg_state *state;
    struct hg_connection_keeper *connection_keeper;
    struct hg_history *history;
    struct hg_loss_watch *loss_watch;
    struct hg_capture_client *captures;
    struct hg_reloader *reloader;
    struct hg_answerer *answerer; /* in an agent */
    uint64_t reloads_done, reloads_failed;

    struct hg_snapshot *snapshot;
    struct hg_retired_snapshot *retired;

    uint64_t started_at, probed_at, links_seen_at, lcores_seen_at;
    bool link_down[HG_MAX_PORTS]; /* by port number */
    struct hg_lcore_watch lcores[RTE_MAX_LCORE];
};

/*
 * Builds a snapshot of the present state and hands it to the lcores. The returned token tells
 * hg_dataplane_has_passed when they have all left the old one.
 */
uint64_t hg_publish(struct hg_control *control);

/*
 * Publishes a snapshot, and answers the call with result once every lcore uses it and the state file is up to
 * date. It takes over result. The caller must not hold the lock.
 */
void hg_publish_and_answer(struct hg_control *control, struct hg_call *call, json_t *result);

/* Whether an answer should still wait for the state file to reach this token. It waits only a few seconds. */
bool hg_waits_for_disk(const struct hg_control *control, uint64_t state_token, uint64_t since);

/* Frees the snapshots that no lcore uses any more. */
void hg_free_retired_snapshots(struct hg_control *control);

/* Makes the configuration's sensors the present ones, and follows their readers. Returns 0 or -1. */
int hg_apply_sensors(struct hg_control *control, const struct hg_config *config, struct hg_error *error);

/* Returns the MTU towards this sensor: the configured one, or else the one that probes have found. */
unsigned hg_entry_mtu(const struct hg_sensor_entry *entry);
