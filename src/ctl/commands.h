/* headgatectl's commands. */
#pragma once

#include "ctl/client.h"
#include "ctl/views.h"

/* The options that only some commands take. */
enum hg_ctl_option {
    HG_CTL_JSON,
    HG_CTL_WAIT,
    HG_CTL_FOR,
    HG_CTL_GROUP,
    HG_CTL_LIMIT,
    HG_CTL_USER,
    HG_CTL_SINCE,
    HG_CTL_UNTIL,
    HG_CTL_HISTORY,
    HG_CTL_DROPPED,
    HG_CTL_SENSOR,
    HG_CTL_COUNT,
    HG_CTL_WRITE,
    HG_CTL_OPTION_COUNT
};

struct hg_invocation {
    const struct hg_ctl_command *command;
    struct hg_ctl_client client;
    const char *options[HG_CTL_OPTION_COUNT]; /* NULL if not given */
    char **operands;                          /* followed by NULL */
};

struct hg_ctl_command {
    const char *name; /* one word or two; NULL ends the table */
    const char *usage, *help;
    unsigned least, most; /* operands */
    unsigned options;     /* a bit for each */
    int (*run)(struct hg_invocation *invocation, struct hg_error *error);
    const char *request;
    hg_view_fn *view;
};

extern const struct hg_ctl_command hg_ctl_commands[];
