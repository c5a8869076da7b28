#include "port/device_clock.h"

#include <unistd.h>

#include <rte_mbuf_dyn.h>

#define FIRST_INTERVAL (10 * HG_MILLISECOND)
#define INTERVAL HG_SECOND
#define TRIES 5

struct reading {
    uint64_t ticks, monotonic, wall;
};

static int read_ticks(const struct hg_port *port, uint64_t *ticks)
{
    if (port->driver->clock == HG_CLOCK_BY_READ_CLOCK)
        return rte_eth_read_clock(port->id, ticks);
    struct timespec time = {0};
    int result = rte_eth_timesync_read_time(port->id, &time);
    *ticks = (uint64_t)time.tv_sec * HG_SECOND + (uint64_t)time.tv_nsec;
    return result;
}

/* Keeps the quickest of a few readings, since the thread may be interrupted during any one of them. */
static bool read_clocks(const struct hg_port *port, struct reading *best)
{
    uint64_t shortest = UINT64_MAX;
    for (unsigned i = 0; i < TRIES; i++) {
        uint64_t ticks, before = hg_monotonic_now();
        if (read_ticks(port, &ticks))
            return false;
        uint64_t wall = hg_wall_clock_now(), took = hg_monotonic_now() - before;
        if (took < shortest)
            *best = (struct reading){ticks, before + took / 2, wall - took / 2};
        shortest = RTE_MIN(shortest, took);
    }
    return true;
}

/*
 * Publishes a new reading, and returns true, if the clock has advanced since the previous one. Its rate is
 * measured against the monotonic clock, because the wall clock may have been set meanwhile.
 */
static bool update(struct hg_port *port)
{
    struct hg_device_clock *clock = &port->device_clock;
    struct reading now = {0};
    if (!read_clocks(port, &now))
        return false;
    bool advanced = clock->read_at && now.ticks > clock->ticks;
    if (advanced) {
        unsigned __int128 elapsed = now.monotonic - clock->read_at;
        uint64_t scale = (uint64_t)((elapsed << 32) / (now.ticks - clock->ticks));
        hg_port_clock_set(&clock->published, (struct hg_clock_reading){now.ticks, now.wall, scale});
    }
    clock->ticks = now.ticks;
    clock->read_at = now.monotonic;
    return advanced;
}

static bool calibrate(struct hg_port *port)
{
    struct hg_port_clock *published = &port->device_clock.published;
    if (rte_mbuf_dyn_rx_timestamp_register(&published->field, &published->flag))
        return false;
    update(port);
    usleep(FIRST_INTERVAL / HG_MICROSECOND);
    return update(port);
}

bool hg_inputs_share_a_card(const struct hg_port_table *table)
{
    /* The PCI addresses of a card's ports differ only in the function, after the dot. */
    const struct hg_port *first = table->all;
    size_t length = strcspn(first->name, ".") + 1;
    HG_FOR_EACH_INPUT (port, table)
        if (port->driver != first->driver || strncmp(port->name, first->name, length) != 0)
            return false;
    return table->input_count > 1;
}

void hg_device_clock_start(struct hg_port_table *table)
{
    HG_FOR_EACH_INPUT (port, table)
        if (!(port->rx_offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP))
            return;
    /* Only one port of a card can start its clock, and that need not be the first input. */
    HG_FOR_EACH_INPUT (port, table)
        if (port->driver->clock == HG_CLOCK_BY_TIMESYNC)
            rte_eth_timesync_enable(port->id);
    if (!calibrate(table->all))
        return;
    HG_FOR_EACH_INPUT (port, table)
        port->clock = &table->all[0].device_clock.published;
}

void hg_device_clock_follow(struct hg_port_table *table)
{
    struct hg_port *first = table->all;
    if (first->clock == &first->device_clock.published &&
        hg_monotonic_now() - first->device_clock.read_at >= INTERVAL)
        update(first);
}
