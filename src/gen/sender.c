#include "gen/sender.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "base/clock.h"
#include "base/text.h"
#include "eal/eal.h"
#include "gen/tool.h"
#include "port/interface.h"

#define RX_DESCRIPTORS 128
#define TX_DESCRIPTORS 1024
#define CACHE_SIZE 64
#define LINK_TIMEOUT (20 * HG_SECOND)
#define MAX_SLEEP (10 * HG_MILLISECOND)
#define REFUSALS_PER_LINK_CHECK 256

struct sender {
    const struct hg_sender_options *options;
    uint16_t port;
    struct hg_interface *interface; /* if the port is a kernel interface */
    struct rte_mempool *pool;
    uint64_t start;
    uint64_t packets, bytes; /* that the port accepted */
    uint64_t offered;        /* packets */
    uint64_t spent;          /* packets or bits, whichever the rate counts */
};

/* Sleeps for at most MAX_SLEEP, so that a signal delivered to another thread is noticed soon. */
static void sleep_briefly(uint64_t nanoseconds)
{
    usleep(RTE_MIN(nanoseconds, MAX_SLEEP) / HG_MICROSECOND);
}

static void zero_buffer(struct rte_mempool *pool, void *unused, void *object, unsigned index)
{
    RTE_SET_USED(unused);
    RTE_SET_USED(index);
    memset(((struct rte_mbuf *)object)->buf_addr, 0, rte_pktmbuf_data_room_size(pool));
}

static int check_port(const struct sender *sender, const char *step, int result, struct hg_error *error)
{
    if (result >= 0)
        return 0;
    return hg_fail(error,
                   "port %s: cannot %s: %s; check the device's arguments, and that its peer is running",
                   sender->options->port, step, rte_strerror(-result));
}

static int open_port(struct sender *sender, unsigned longest, struct hg_error *error)
{
    struct rte_eth_dev_info info;
    if (hg_eal_take_port(sender->options->port, &sender->port, error))
        return hg_error_locate(error, "--output");
    uint16_t port = sender->port, rx = RX_DESCRIPTORS, tx = TX_DESCRIPTORS;
    if (check_port(sender, "describe it", rte_eth_dev_info_get(port, &info), error))
        return -1;
    struct rte_eth_conf settings = {.rxmode.mtu = RTE_MIN(longest - RTE_ETHER_HDR_LEN, info.max_mtu)};
    /* Virtual ports state a standard frame as their longest, and send any. */
    if (settings.rxmode.mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN > info.max_rx_pktlen)
        settings.rxmode.mtu = 0;
    if (check_port(sender, "configure it", rte_eth_dev_configure(port, 1, 1, &settings), error) ||
        check_port(sender, "size its queues", rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx, &tx), error))
        return -1;

    int node = rte_eth_dev_socket_id(port);
    unsigned room = RTE_ALIGN_CEIL(longest, RTE_MBUF_DEFAULT_DATAROOM) + RTE_PKTMBUF_HEADROOM;
    sender->pool = rte_pktmbuf_pool_create("frames", rx + tx + 4 * CACHE_SIZE, CACHE_SIZE, 0, room, node);
    if (!sender->pool)
        return hg_fail(error, "no memory for buffers; reserve 64 MB of hugepages, or give --no-huge -m 128");
    rte_mempool_obj_iter(sender->pool, zero_buffer, NULL);

    /* Nothing is received, but some drivers need the queue. */
    if (check_port(sender, "set up RX", rte_eth_rx_queue_setup(port, 0, rx, node, NULL, sender->pool),
                   error) ||
        check_port(sender, "set up TX", rte_eth_tx_queue_setup(port, 0, tx, node, NULL), error))
        return -1;
    const struct hg_interface_spec *spec = hg_eal_interface_of(port);
    if (spec && (!(sender->interface = hg_interface_find(spec, error)) ||
                 hg_interface_start(sender->interface,
                                    &(struct hg_interface_plan){.port = port, .tx_queues = 1}, error)))
        return hg_error_locate(error, "--output");
    return check_port(sender, "start it", rte_eth_dev_start(port), error);
}

static int check_link(const struct sender *sender, uint64_t timeout, struct hg_error *error)
{
    struct rte_eth_link link;
    for (uint64_t start = hg_monotonic_now(); !hg_tool_stopping; sleep_briefly(HG_MILLISECOND)) {
        int result = rte_eth_link_get_nowait(sender->port, &link);
        bool up = result == -ENOTSUP || (result == 0 && link.link_status == RTE_ETH_LINK_UP);
        if (sender->interface ? hg_interface_watch(sender->interface) : up)
            break;
        if (hg_monotonic_now() - start >= timeout)
            return hg_fail(error, "port %s: the link is down; connect its cable, or start its peer",
                           sender->options->port);
    }
    return 0;
}

static bool must_end(const struct sender *sender, uint64_t now)
{
    return hg_tool_stopping || now - sender->start >= sender->options->duration;
}

/* How much of the rate may have been spent by now. */
static uint64_t allowance(const struct sender *sender, uint64_t now)
{
    if (!sender->options->rate)
        return UINT64_MAX;
    return (uint64_t)((double)(now - sender->start) * (double)sender->options->rate / HG_SECOND);
}

/* Sends or frees every frame. The lengths are passed separately, since the port may free a frame at once. */
static int transmit(struct sender *sender, struct rte_mbuf *frames[], const uint16_t lengths[],
                    unsigned count, struct hg_error *error)
{
    unsigned done = rte_eth_tx_burst(sender->port, 0, frames, count);
    int result = 0;
    for (unsigned refusals = 1; done < count && !sender->options->lossy; refusals++) {
        if (refusals % REFUSALS_PER_LINK_CHECK == 0)
            result = check_link(sender, 0, error);
        if (!result && frames[done]->ol_flags & HG_TX_REFUSED && !(result = check_link(sender, 0, error)))
            result = hg_fail(error, "port %s cannot send a frame of %u bytes; raise its MTU",
                             sender->options->port, lengths[done]);
        if (result || must_end(sender, hg_monotonic_now()))
            break;
        hg_tool_back_off(refusals);
        done += rte_eth_tx_burst(sender->port, 0, frames + done, count - done);
    }
    sender->packets += done;
    for (unsigned i = 0; i < done; i++)
        sender->bytes += lengths[i];
    rte_pktmbuf_free_bulk(frames + done, count - done);
    return result;
}

/* Sends what is due, up to a burst. Returns 1, 0 at the source's end, or -1. */
static int send_burst(struct sender *sender, struct hg_source *source, uint64_t allowed,
                      struct hg_error *error)
{
    struct rte_mbuf *frames[HG_TRAFFIC_BURST];
    uint8_t *bytes[HG_TRAFFIC_BURST];
    uint16_t lengths[HG_TRAFFIC_BURST];
    bool in_bits = sender->options->in_bits;
    uint64_t due =
        RTE_MIN((allowed - sender->spent) / (in_bits ? source->longest * 8 : 1), HG_TRAFFIC_BURST - 1u) + 1;
    unsigned taken = RTE_MIN(due, sender->options->count - sender->offered), count = taken;
    if (rte_pktmbuf_alloc_bulk(sender->pool, frames, taken))
        return hg_fail(error, "port %s keeps every buffer; use a port that sends", sender->options->port);
    for (unsigned i = 0; i < count; i++)
        bytes[i] = rte_pktmbuf_mtod(frames[i], uint8_t *);
    int more = hg_source_fill(source, bytes, lengths, &count, error);
    uint64_t size = 0;
    for (unsigned i = 0; i < count; i++)
        size += frames[i]->pkt_len = frames[i]->data_len = lengths[i];
    sender->spent += in_bits ? size * 8 : count;
    sender->offered += count;
    rte_pktmbuf_free_bulk(frames + count, taken - count);
    return transmit(sender, frames, lengths, count, error) ? -1 : more;
}

static int send_all(struct sender *sender, struct hg_source *source, struct hg_error *error)
{
    int more = 1;
    sender->start = hg_monotonic_now();
    for (uint64_t now = sender->start;
         more > 0 && sender->offered < sender->options->count && !must_end(sender, now);
         now = hg_monotonic_now()) {
        uint64_t allowed = allowance(sender, now);
        if (sender->spent <= allowed)
            more = send_burst(sender, source, allowed, error);
        else
            sleep_briefly(
                (uint64_t)((double)(sender->spent - allowed) * HG_SECOND / (double)sender->options->rate));
    }
    return more < 0 ? -1 : 0;
}

int hg_sender_run(const struct hg_sender_options *options, struct hg_source *source, struct hg_error *error)
{
    struct sender sender = {.options = options};
    if (open_port(&sender, source->longest, error) || check_link(&sender, LINK_TIMEOUT, error))
        return -1;
    int result = send_all(&sender, source, error);
    uint64_t end = hg_monotonic_now();
    hg_tool_stopping = 0; /* another signal ends the lingering */
    if (options->lossy)
        printf("dropped %" PRIu64 " packets at the full port\n", sender.offered - sender.packets);
    hg_tool_report("sent", sender.packets, sender.bytes, end - sender.start);

    /* No driver tells when its queue has emptied, and a closed memif takes its unread frames along. */
    while (!hg_tool_stopping && hg_monotonic_now() - end < options->linger)
        sleep_briefly(options->linger);
    rte_eth_dev_stop(sender.port);
    rte_eth_dev_close(sender.port);
    if (sender.interface)
        hg_interface_close(sender.interface);
    return result;
}
