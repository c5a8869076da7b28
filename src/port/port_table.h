/* All the ports that a daemon or an agent uses. */
#pragma once

#include "port/port.h"

struct hg_port_table {
    unsigned count, input_count;
    struct hg_port all[HG_MAX_PORTS]; /* the inputs come first */
};

#define HG_PORTS_BETWEEN(port, table, first, end)                                                            \
    for (__typeof__ (&(table)->all[0])(port) = (table)->all + (first); (port) < (table)->all + (end);        \
         (port)++)
#define HG_FOR_EACH_PORT(port, table) HG_PORTS_BETWEEN(port, table, 0, (table)->count)
#define HG_FOR_EACH_INPUT(port, table) HG_PORTS_BETWEEN(port, table, 0, (table)->input_count)
#define HG_FOR_EACH_OUTPUT(port, table) HG_PORTS_BETWEEN(port, table, (table)->input_count, (table)->count)

/*
 * Adds the port that the user calls name, without changing it. All inputs must be added before any output.
 * option is where the user named it, for the error. Returns 0 or -1.
 */
int hg_port_table_add(struct hg_port_table *table, const char *option, const char *name, enum hg_port_use use,
                      struct hg_error *error);

/* The port that the user calls name, or NULL if it is not in the table. */
const struct hg_port *hg_port_table_find(const struct hg_port_table *table, const char *name);
