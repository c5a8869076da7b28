/*
 * A plugin for the EAL's -d. It fills the blank frames of port 0, a net_null, from the traffic model, so that
 * any unmodified DPDK program gets traffic that no looped capture can hold. It is a receive callback because
 * Debian ships no headers for drivers. One lcore may poll the port.
 *
 * BENCH_SOURCE="MIX FLOWS SIZE SEED PERIOD": every PERIODth frame repeats the one before it; 0 for none.
 *
 * With BENCH_PACE="RATE COUNT FILE" it acts as a NIC on a wire. Once FILE exists, COUNT frames arrive at RATE
 * a second, and those that find its queue full are lost. At the end it prints how many they were.
 */
#include <inttypes.h>
#include <stdatomic.h>

#include <rte_cycles.h>

#include "gen/traffic.h"
#include "plugin.h"
#include "port/port.h"

static struct {
    uint64_t rate, count; /* the rate is 0 if frames are always ready */
    char *start_file;
    _Atomic uint64_t started_at, gone; /* gone counts the frames that were received or lost */
    uint64_t lost, overflows;
    uint64_t polled_at, longest_gap; /* in ticks since the start */
} pace;

static struct hg_traffic traffic;
static uint64_t period, next_copy;

static void fill_burst(struct rte_mbuf *const frames[], unsigned count)
{
    uint8_t *bytes[HG_TRAFFIC_BURST];
    uint16_t lengths[HG_TRAFFIC_BURST];
    for (unsigned i = 0; i < count; i++)
        bytes[i] = rte_pktmbuf_mtod(frames[i], uint8_t *);
    hg_traffic_make(&traffic, bytes, lengths, count);
    for (unsigned i = 0; i < count; i++)
        frames[i]->pkt_len = frames[i]->data_len = lengths[i];
}

static void repeat_some(struct rte_mbuf *const frames[], unsigned count)
{
    for (; next_copy < count; next_copy += period) {
        /* The previous burst has gone, so the first frame repeats the second instead. */
        struct rte_mbuf *copy = frames[next_copy], *first = frames[next_copy ? next_copy - 1 : count > 1];
        copy->pkt_len = copy->data_len = first->data_len;
        memmove(rte_pktmbuf_mtod(copy, void *), rte_pktmbuf_mtod(first, void *), first->data_len);
    }
    next_copy -= count;
}

/* Returns how many of the port's frames have arrived by now, and frees the others. */
static uint16_t keep_pace(struct rte_mbuf *frames[], uint16_t count)
{
    uint64_t started_at = pace.started_at, ticks = started_at ? rte_get_tsc_cycles() - started_at : 0;
    uint64_t arrived = (uint64_t)((unsigned __int128)ticks * pace.rate / rte_get_tsc_hz());
    uint64_t waiting = RTE_MIN(arrived, pace.count) - pace.gone;
    uint64_t lost = waiting > HG_INPUT_QUEUE_FRAMES ? waiting - HG_INPUT_QUEUE_FRAMES : 0;
    uint16_t ready = (uint16_t)RTE_MIN(waiting, (uint64_t)count);
    pace.lost += lost;
    pace.overflows += lost != 0;
    if (waiting)
        pace.longest_gap = RTE_MAX(pace.longest_gap, ticks - pace.polled_at);
    pace.polled_at = ticks;
    pace.gone += lost + ready;
    rte_pktmbuf_free_bulk(frames + ready, count - ready);
    return ready;
}

static uint16_t fill(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf *frames[],
                     uint16_t count, uint16_t room __rte_unused, void *context __rte_unused)
{
    if (pace.rate)
        count = keep_pace(frames, count);
    for (unsigned done = 0; done < count; done += HG_TRAFFIC_BURST)
        fill_burst(frames + done, RTE_MIN(count - done, (unsigned)HG_TRAFFIC_BURST));
    if (period)
        repeat_some(frames, count);
    return count;
}

static void *attach(void *unused __rte_unused)
{
    wait_for_port();
    add_callback(0, fill);
    if (!pace.rate)
        return NULL;
    while (access(pace.start_file, F_OK) != 0)
        usleep(1000);
    pace.started_at = rte_get_tsc_cycles();
    while (pace.gone < pace.count)
        usleep(100000);
    warnx("the source lost %" PRIu64 " frames in %" PRIu64 " overflows, and went unread for up to %.3f ms",
          pace.lost, pace.overflows, 1e3 * (double)pace.longest_gap / (double)rte_get_tsc_hz());
    return NULL;
}

static enum hg_mix next_mix(struct settings *settings)
{
    const char *name = next_word(settings);
    for (enum hg_mix mix = 0; mix < HG_MIX_COUNT; mix++)
        if (strcmp(name, hg_mix_names[mix]) == 0)
            return mix;
    errx(HG_BAD_USAGE, "BENCH_SOURCE: '%s' is not a mix of headgate-gen", name);
}

static void read_pace(void)
{
    struct settings settings = read_settings("BENCH_PACE");
    pace.rate = next_number(&settings, 1, UINT32_MAX);
    pace.count = next_number(&settings, 1, UINT64_MAX);
    pace.start_file = hg_need(strdup(next_word(&settings)));
    free(settings.words);
}

RTE_INIT(load)
{
    struct settings settings = read_settings("BENCH_SOURCE");
    struct hg_traffic_options options = {.mix = next_mix(&settings)};
    options.flows = (uint32_t)next_number(&settings, 1, UINT32_MAX);
    options.size = (unsigned)next_number(&settings, HG_TRAFFIC_IMIX, RTE_MBUF_DEFAULT_DATAROOM);
    options.seed = next_number(&settings, 0, UINT64_MAX);
    period = next_number(&settings, 0, UINT32_MAX);
    free(settings.words);
    hg_traffic_init(&traffic, &options);
    if (getenv("BENCH_PACE"))
        read_pace();
    start_thread(attach);
}
