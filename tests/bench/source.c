/*
 * A plugin for the EAL's -d. It fills the blank frames of port 0, a net_null, from the traffic model, so that
 * any unmodified DPDK program gets traffic that no looped capture can hold. It is a receive callback because
 * Debian ships no headers for drivers. One lcore may poll the port.
 *
 * BENCH_SOURCE="MIX FLOWS SIZE SEED PERIOD": every PERIODth frame repeats the one before it; 0 for none.
 */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "base/text.h"
#include "gen/traffic.h"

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
        /* The frame before a burst has gone, so that pair changes places. */
        struct rte_mbuf *copy = frames[next_copy], *first = frames[next_copy ? next_copy - 1 : count > 1];
        copy->pkt_len = copy->data_len = first->data_len;
        memmove(rte_pktmbuf_mtod(copy, void *), rte_pktmbuf_mtod(first, void *), first->data_len);
    }
    next_copy -= count;
}

static uint16_t fill(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf *frames[],
                     uint16_t count, uint16_t room __rte_unused, void *context __rte_unused)
{
    for (unsigned done = 0; done < count; done += HG_TRAFFIC_BURST)
        fill_burst(frames + done, RTE_MIN(count - done, (unsigned)HG_TRAFFIC_BURST));
    if (period)
        repeat_some(frames, count);
    return count;
}

/* A plugin is loaded before there is a port, or any memory with which to subscribe to its arrival. */
static void *attach(void *unused __rte_unused)
{
    while (!rte_eth_dev_is_valid_port(0))
        usleep(100);
    if (!rte_eth_add_first_rx_callback(0, 0, fill, NULL))
        errx(HG_FAILED, "bench-source: cannot attach to port 0: %s", rte_strerror(rte_errno));
    return NULL;
}

static const char *next_word(char **rest)
{
    const char *word = strsep(rest, " ");
    if (!word)
        errx(HG_BAD_USAGE, "set BENCH_SOURCE to 'MIX FLOWS SIZE SEED PERIOD'");
    return word;
}

static uint64_t next_number(char **rest, uint64_t least, uint64_t most)
{
    struct hg_error error;
    uint64_t number;
    if (hg_parse_number(next_word(rest), least, most, &number, &error))
        errx(HG_BAD_USAGE, "BENCH_SOURCE: %s", error.text);
    return number;
}

static enum hg_mix next_mix(char **rest)
{
    const char *name = next_word(rest);
    for (enum hg_mix mix = 0; mix < HG_MIX_COUNT; mix++)
        if (strcmp(name, hg_mix_names[mix]) == 0)
            return mix;
    errx(HG_BAD_USAGE, "BENCH_SOURCE: '%s' is not a mix of headgate-gen", name);
}

RTE_INIT(load)
{
    const char *setting = getenv("BENCH_SOURCE");
    char *words = hg_need(strdup(setting ? setting : "")), *rest = words;
    struct hg_traffic_options options = {.mix = next_mix(&rest)};
    options.flows = (uint32_t)next_number(&rest, 1, UINT32_MAX);
    options.size = (unsigned)next_number(&rest, HG_TRAFFIC_IMIX, RTE_MBUF_DEFAULT_DATAROOM);
    options.seed = next_number(&rest, 0, UINT64_MAX);
    period = next_number(&rest, 0, UINT32_MAX);
    free(words);
    hg_traffic_init(&traffic, &options);

    pthread_t thread;
    if (pthread_create(&thread, NULL, attach, NULL) || pthread_detach(thread))
        errx(HG_FAILED, "bench-source: cannot start a thread");
}
