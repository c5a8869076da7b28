#include "port/port_table.h"

#include "eal/eal.h"

const struct hg_port *hg_port_table_find(const struct hg_port_table *table, const char *name)
{
    /* An interface that is also an input has two ports, and the output is the later one. */
    for (unsigned i = table->count; i-- > 0;)
        if (table->all[i].interface && strcmp(table->all[i].name, name) == 0)
            return &table->all[i];
    struct hg_error ignored;
    uint16_t id;
    if (hg_eal_find_port(name, &id, &ignored))
        return NULL;
    HG_FOR_EACH_PORT (port, table)
        if (port->id == id)
            return port;
    return NULL;
}

int hg_port_table_add(struct hg_port_table *table, const char *option, const char *name, enum hg_port_use use,
                      struct hg_error *error)
{
    const struct hg_port *taken = hg_port_table_find(table, name);
    bool may_share = taken && taken->interface && hg_is_interface_name(name) && !hg_port_is_output(taken) &&
                     (use == HG_PORT_OUTPUT || use == HG_PORT_SENSOR);
    if (taken && !may_share)
        return hg_refuse(error, "%s %s: that is %s, which has a use already; name another port", option, name,
                         taken->name);
    struct hg_port port;
    if (hg_port_find(&port, name, use, error))
        return hg_error_locate(error, "%s", option);
    table->all[table->count++] = port;
    table->input_count += !hg_port_is_output(&port);
    return 0;
}
