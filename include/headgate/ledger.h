/* Every reason for which a frame is not delivered: X(constant, name, meaning). */
#pragma once

/* Before the groups get their copies. */
#define HG_INPUT_DROPS(X)                                                                                    \
    X(RULE, "rule", "a top-level rule dropped it")                                                           \
    X(LOOP, "loop", "it is headgate's own frame, mirrored back")                                             \
    X(DUPLICATE, "duplicate", "it is a second copy")                                                         \
    X(OVERSIZE, "oversize", "it is longer than 9,216 bytes")                                                 \
    X(NO_BUFFER, "no_buffer", "no buffer was free for a long frame")                                         \
    X(QUEUE_FULL, "queue_full", "a ring between two lcores was full")                                        \
    X(FOREIGN, "foreign", "it is not wrapped for this agent")                                                \
    X(INCOMPLETE, "incomplete", "one of its pieces never reached the agent")                                 \
    X(BAD_CONTROL, "bad_control", "it is a malformed control frame, or of another version")

/* Of one group's copy. All but the first and the last are also counted by sensor. */
#define HG_GROUP_DROPS(X)                                                                                    \
    X(RULE, "rule", "one of the group's rules dropped it")                                                   \
    X(SHUNTED, "shunted", "its connection is shunted")                                                       \
    X(SHED, "shed", "it made room for the start of other connections")                                       \
    X(PARKED, "parked", "it opens a connection, and waits up to a second for that to be answered")           \
    X(QUEUE_FULL, "queue_full", "the sensor's queue was full")                                               \
    X(NO_BUFFER, "no_buffer", "no buffer was free for the group's copy or for a piece")                      \
    X(SEND_FAILED, "send_failed", "the port, file or interface would not take it")                           \
    X(RETIRED, "retired", "it was delivered, to a sensor that a reload has since removed")

#define HG_INPUT_DROP_CONSTANT(constant, name, meaning) HG_DROP_##constant,
#define HG_GROUP_DROP_CONSTANT(constant, name, meaning) HG_GROUP_DROP_##constant,

enum hg_input_drop { HG_INPUT_DROPS(HG_INPUT_DROP_CONSTANT) HG_INPUT_DROP_COUNT };
enum hg_group_drop { HG_GROUP_DROPS(HG_GROUP_DROP_CONSTANT) HG_GROUP_DROP_COUNT };
