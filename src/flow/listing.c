/*
 * The worker moves entries meanwhile: from the overflow table to the main one, from an old table to a new
 * one, and towards the start of a table. The slots are read in that same direction, so no entry slips past.
 */
#include "flow/listing.h"

#include "flow/slots.h"

/* An entry that moves back from a table's first slots lands in this many at its end. */
#define WRAPPING_SLOTS 256

static void list_slots(const struct hg_flows *flows, const struct hg_flow *first, size_t count,
                       hg_flow_visitor *visit, void *context)
{
    for (const struct hg_flow *slot = first + count; slot-- > first;) {
        if (!slot->signature)
            continue;
        struct hg_flow flow = *slot;
        bool lives = hg_in_main_table(flows, slot) ? !hg_has_expired(flows, &flow)
                                                   : hg_flows_find(flows, flow.signature) != NULL;
        if (flow.signature && lives && hg_reaches_a_sensor(&flow))
            visit(context, &flow);
    }
}

static void list_table(const struct hg_flows *flows, const struct hg_flow_table *table,
                       hg_flow_visitor *visit, void *context)
{
    size_t count = hg_table_slots(table), wrapping = RTE_MIN(count, (size_t)WRAPPING_SLOTS);
    list_slots(flows, table->slots, count, visit, context);
    list_slots(flows, table->slots + count - wrapping, wrapping, visit, context);
}

void hg_flows_list_open(const struct hg_flows *flows, hg_flow_visitor *visit, void *context)
{
    if (hg_flows_crowded(flows))
        list_slots(flows, flows->slots, (size_t)flows->overflow_sets * HG_OVERFLOW_WAYS, visit, context);
    const struct hg_flow_table *listed = NULL, *table;
    while ((table = __atomic_load_n(&flows->table, __ATOMIC_ACQUIRE)) != listed) {
        const struct hg_flow_table *old_table = __atomic_load_n(&flows->old_table, __ATOMIC_ACQUIRE);
        if (old_table)
            list_table(flows, old_table, visit, context);
        list_table(flows, table, visit, context);
        listed = table;
    }
}
