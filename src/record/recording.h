/* What the lcores are to record, and the names to put in. A snapshot has one only while somebody asks. */
#pragma once

#include <stdbool.h>

#include <headgate/capture.h>
#include <headgate/limits.h>

#include "record/message_queue.h"

/* In place of a sensor's slot, for a frame that had none. */
#define HG_NO_SENSOR HG_MAX_SENSORS

/* Longer names and rules are cut. */
#define HG_RECORDED_NAME_SIZE 128
#define HG_RECORDED_RULE_SIZE 400

struct hg_recording {
    struct hg_message_queue *history; /* one for each lcore; NULL if it is off */
    unsigned capture_count;
    const struct hg_live_capture *captures[HG_MAX_LIVE_CAPTURES];

    bool has_log_rules, has_dead_sensors;
    char groups[HG_MAX_GROUPS + 1][HG_RECORDED_NAME_SIZE]; /* the last is empty, for no group */
    struct hg_recorded_sensor {
        char name[HG_RECORDED_NAME_SIZE];
        uint8_t group;
        uint8_t captures; /* a bit for each that wants its frames */
        bool is_dead;     /* it is down, and no queue keeps its frames for a later reader */
    } sensors[HG_MAX_SENSORS + 1];
};

/* What became of a frame or a connection. Texts that do not apply are NULL. */
struct hg_fate {
    const char *reason; /* a literal; NULL for a frame that was delivered */
    unsigned group;     /* HG_MAX_GROUPS for all */
    unsigned sensor;
    const char *earlier_sensor, *rule_origin, *rule_text;
};
