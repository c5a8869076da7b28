/*
 * Every reason for which a frame is not delivered, as X(constant, name, is_loss). The manual explains each of
 * them in headgate-metrics(7).
 */
#pragma once

/* These drops happen before the frame is copied for the groups. */
#define HG_INPUT_DROPS(X)                                                                                    \
    X(RULE, "rule", false)                                                                                   \
    X(LOOP, "loop", false)                                                                                   \
    X(DUPLICATE, "duplicate", false)                                                                         \
    X(OVERSIZE, "oversize", true)                                                                            \
    X(NO_BUFFER, "no_buffer", true)                                                                          \
    X(QUEUE_FULL, "queue_full", true)                                                                        \
    X(FOREIGN, "foreign", false)                                                                             \
    X(INCOMPLETE, "incomplete", true)                                                                        \
    X(BAD_CONTROL, "bad_control", false)

/* These drop one group's copy. All but the first and the last are also counted by sensor. */
#define HG_GROUP_DROPS(X)                                                                                    \
    X(RULE, "rule", false)                                                                                   \
    X(SHUNTED, "shunted", false)                                                                             \
    X(JOINED, "joined", false)                                                                               \
    X(SHED, "shed", true)                                                                                    \
    X(PARKED, "parked", false)                                                                               \
    X(QUEUE_FULL, "queue_full", true)                                                                        \
    X(NO_BUFFER, "no_buffer", true)                                                                          \
    X(SEND_FAILED, "send_failed", true)                                                                      \
    X(RETIRED, "retired", false)

#define HG_INPUT_DROP_CONSTANT(constant, name, is_loss) HG_DROP_##constant,
#define HG_GROUP_DROP_CONSTANT(constant, name, is_loss) HG_GROUP_DROP_##constant,

enum hg_input_drop { HG_INPUT_DROPS(HG_INPUT_DROP_CONSTANT) HG_INPUT_DROP_COUNT };
enum hg_group_drop { HG_GROUP_DROPS(HG_GROUP_DROP_CONSTANT) HG_GROUP_DROP_COUNT };
