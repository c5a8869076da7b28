/* The options of the daemon, the agent and the splitter, from the command line and the YAML file. */
#pragma once

#include <stddef.h>

#include <headgate/limits.h>

#include "base/error.h"
#include "base/list.h"
#include "datapath/modes.h"
#include "packet/home.h"
#include "packet/key.h"
#include "packet/trim.h"
#include "packet/tunnel_ports.h"
#include "sensor/sensor_config.h"

enum hg_program { HG_DAEMON, HG_AGENT, HG_SPLITTER };

enum hg_placement { HG_PLACE_HASH, HG_PLACE_BALANCED, HG_PLACEMENT_COUNT };

extern const char *const hg_sensor_kind_names[HG_SENSOR_KIND_COUNT];
extern const char *const hg_placement_names[HG_PLACEMENT_COUNT];

/* With the top level's settings already filled in. */
struct hg_group_config {
    char name[HG_NAME_SIZE];
    enum hg_key key;
    bool key_given;
    bool optional; /* an agent is ready without a reader in this group */
    enum hg_placement placement;
    uint32_t shunt_after; /* 0 for off */
    struct hg_trim trim;
    struct hg_strings rules;

    /* hg_config_check_reload sets these. */
    bool has_predecessor;
    unsigned predecessor; /* the running group that this one continues */
};

struct hg_config {
    enum hg_program program;
    bool check;
    struct hg_strings eal; /* the user's EAL flags, without the program's name */
    struct hg_strings inputs, outputs, rules, drop_from, drop_to;
    uint16_t input_mtus[HG_MAX_INPUTS]; /* 0 where none is given */
    struct hg_home home;
    bool home_given;
    bool inner, tunnels_given;
    struct hg_tunnel_ports tunnel_ports;
    uint64_t dedup, flow_timeout; /* nanoseconds; dedup is 0 for off */
    enum hg_idle idle;
    enum hg_mode mode;
    unsigned rx_lcores, tx_lcores; /* 0 to work out */
    uint16_t ethertype;
    uint32_t buffers; /* 0 to work out */
    uint32_t flows;
    char *control;            /* with the default filled in */
    char *state, *state_file; /* the folder if one was given, and the file in any case */
    char *metrics;            /* NULL for off */
    char *history;            /* NULL for off */
    uint64_t history_size;

    unsigned group_count, sensor_count;
    struct hg_group_config groups[HG_MAX_GROUPS];
    struct hg_sensor_config sensors[HG_MAX_SENSORS];

    /* The splitter's own. Its sensors are pcap:sensor-0.pcap and on, in one group. */
    struct hg_strings captures;
    char *directory;
    bool force;
};

/*
 * Reads and checks everything that can be checked without rules or devices. Returns NULL on error; a
 * status of HG_DONE then means that the help or the version was printed. Leaves argv as it is, so a
 * reload calls it again, on any one thread at a time.
 */
struct hg_config *hg_config_load(enum hg_program program, int argc, char *const argv[],
                                 struct hg_error *error);

/* Returns whether one of its groups has this name. */
bool hg_config_has_group(const struct hg_config *config, const char *name);

/* Frees a configuration. It accepts NULL. */
void hg_config_free(struct hg_config *config);

/*
 * Returns -1 and names the option if next differs from running in something that needs a restart. Otherwise
 * it finds the predecessors of next's groups, and returns 0.
 */
int hg_config_check_reload(const struct hg_config *running, struct hg_config *next, struct hg_error *error);
