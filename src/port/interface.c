#include "port/interface.h"

#include <err.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <bsd/string.h>
#include <linux/if_packet.h>
#include <rte_ethdev.h>

#include "base/memory.h"
#include "port/interface_overruns.h"
#include "port/packet_filters.h"
#include "port/packet_ring.h"
#include "port/packet_sender.h"

/* An input's queues share this many slots, which take 32 MB. */
#define INPUT_FRAMES 16384u
#define FEWEST_QUEUE_FRAMES 4096u
#define OUTPUT_FRAMES 1024u

struct hg_port_clock hg_kernel_clock;

/*
 * A socket in a fanout group cannot be bound again, so an interface that returns gets new rings. The control
 * thread offers one as next, and closes old once the reader has taken the offer.
 */
struct rx_queue {
    struct hg_packet_ring *reading; /* the reader's; NULL until the interface has been up */
    _Atomic(struct hg_packet_ring *) next;
    struct hg_packet_ring *newest, *old; /* the control thread's */
    struct hg_packet_reader reader;
} __rte_cache_aligned;

struct link {
    int index; /* 0 if there is no such interface */
    unsigned flags, type, mtu;
    uint8_t mac[RTE_ETHER_ADDR_LEN];
};

struct hg_interface {
    const struct hg_interface_spec *spec;
    struct hg_interface_plan plan;
    int control; /* a socket for ioctls */
    uint8_t mac[RTE_ETHER_ADDR_LEN];
    int failure; /* errno of the last attempt to open it again */
    uint64_t kernel_drops;
    struct hg_overruns *overruns; /* NULL unless it is a mirror */
    struct rx_queue rx[HG_MAX_INTERFACE_QUEUES];
    struct hg_packet_sender tx[HG_MAX_INTERFACE_QUEUES];
};

static struct link look_up(const struct hg_interface *interface)
{
    struct ifreq index = {0};
    strlcpy(index.ifr_name, interface->spec->name, sizeof index.ifr_name);
    struct ifreq flags = index, address = index, mtu = index;
    if (ioctl(interface->control, SIOCGIFINDEX, &index) || ioctl(interface->control, SIOCGIFFLAGS, &flags) ||
        ioctl(interface->control, SIOCGIFHWADDR, &address) || ioctl(interface->control, SIOCGIFMTU, &mtu))
        return (struct link){0};
    struct link link = {.index = index.ifr_ifindex,
                        .flags = (unsigned short)flags.ifr_flags,
                        .type = address.ifr_hwaddr.sa_family,
                        .mtu = (unsigned)mtu.ifr_mtu};
    memcpy(link.mac, address.ifr_hwaddr.sa_data, sizeof link.mac);
    return link;
}

static bool is_ethernet(const struct link *link)
{
    return link->type == ARPHRD_ETHER || link->type == ARPHRD_LOOPBACK;
}

struct hg_interface *hg_interface_find(const struct hg_interface_spec *spec, struct hg_error *error)
{
    struct hg_interface *interface = hg_zeroed(sizeof *interface);
    interface->spec = spec;
    interface->control = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (unsigned i = 0; i < HG_MAX_INTERFACE_QUEUES; i++)
        interface->tx[i].socket = -1;
    struct link link = look_up(interface);
    memcpy(interface->mac, link.mac, sizeof link.mac);
    if (is_ethernet(&link))
        return interface;
    if (link.index)
        hg_error_set(error, HG_BAD_USAGE, "the interface %s carries no Ethernet frames; name one that does",
                     spec->name);
    else
        hg_error_set(error, HG_BAD_USAGE, "there is no interface %s; 'ip link' lists them", spec->name);
    hg_interface_close(interface);
    return NULL;
}

const uint8_t *hg_interface_mac(const struct hg_interface *interface)
{
    return interface->mac;
}

static uint16_t receive(uint16_t port __rte_unused, uint16_t number __rte_unused, struct rte_mbuf *frames[],
                        uint16_t none __rte_unused, uint16_t room, void *context)
{
    struct rx_queue *queue = context;
    unsigned count = queue->reading ? hg_packet_ring_read(queue->reading, &queue->reader, frames, room) : 0;
    struct hg_packet_ring *next = count ? NULL : atomic_load_explicit(&queue->next, memory_order_acquire);
    /* A read also gives nothing while there are no buffers. */
    if (unlikely(next != NULL) && (!queue->reading || hg_packet_ring_is_empty(queue->reading))) {
        queue->reading = next;
        atomic_store_explicit(&queue->next, NULL, memory_order_release);
    }
    return (uint16_t)count;
}

/* The placeholder frees the frames that this returns as sent. */
static uint16_t transmit(uint16_t port __rte_unused, uint16_t number __rte_unused, struct rte_mbuf *frames[],
                         uint16_t count, void *sender)
{
    return (uint16_t)hg_packet_sender_send(sender, frames, count);
}

static unsigned ring_count(const struct hg_interface *interface)
{
    return interface->plan.reading == HG_READ_NOTHING ? 0 : interface->plan.rx_queues;
}

unsigned hg_interface_ring_frames(const struct hg_interface *interface, enum hg_interface_reading reading,
                                  unsigned queues)
{
    if (interface->spec->ring_frames)
        return interface->spec->ring_frames;
    unsigned share = queues > 1 ? INPUT_FRAMES / queues : INPUT_FRAMES;
    return reading == HG_READ_INCOMING_NOT_IP ? OUTPUT_FRAMES : RTE_MAX(share, FEWEST_QUEUE_FRAMES);
}

/* Has the NIC let the port's frames in, for as long as the socket is open. */
static int open_address_filter(const struct hg_interface *interface, const struct link *link, int socket)
{
    struct packet_mreq request = {.mr_ifindex = link->index, .mr_type = PACKET_MR_PROMISC};
    if (interface->plan.reading != HG_READ_EVERYTHING) {
        if (memcmp(link->mac, interface->mac, sizeof link->mac) == 0)
            return 0;
        request.mr_type = PACKET_MR_UNICAST;
        request.mr_alen = sizeof interface->mac;
        memcpy(request.mr_address, interface->mac, sizeof interface->mac);
    }
    return setsockopt(socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request);
}

/* The rings take no frame until all have joined their group, since each would get a copy. Sets errno. */
static int open_rings(struct hg_interface *interface, const struct link *link)
{
    struct hg_packet_ring *rings[HG_MAX_INTERFACE_QUEUES];
    int sockets[HG_MAX_INTERFACE_QUEUES] = {-1};
    unsigned wanted = ring_count(interface), count = 0;
    unsigned frames = hg_interface_ring_frames(interface, interface->plan.reading, wanted);
    for (; count < wanted && (rings[count] = hg_packet_ring_open(link->index, frames)); count++)
        sockets[count] = hg_packet_ring_socket(rings[count]);
    bool failed = count < wanted || open_address_filter(interface, link, sockets[0]) ||
                  (count > 1 && hg_packet_fanout(sockets, count, &interface->plan));
    /* The group gives all but TCP to the first ring. */
    if (count && !failed && interface->plan.reading == HG_READ_EVERYTHING)
        failed = hg_packet_ring_cut_udp(rings[0], link->index);

    /* A loopback interface shows each frame on its way out and again on its way in. */
    enum hg_interface_reading reading = interface->plan.reading;
    if (reading == HG_READ_EVERYTHING && link->type == ARPHRD_LOOPBACK)
        reading = HG_READ_INCOMING;
    for (unsigned i = 0; i < count && !failed; i++)
        failed = hg_packet_filter(sockets[i], reading);

    int cause = errno;
    for (unsigned i = 0; i < count; i++) {
        struct rx_queue *queue = &interface->rx[i];
        if (failed) {
            hg_packet_ring_close(rings[i]);
            continue;
        }
        queue->old = queue->newest;
        queue->newest = rings[i];
        atomic_store_explicit(&queue->next, rings[i], memory_order_release);
    }
    errno = cause;
    return failed ? -1 : 0;
}

static void close_ring(struct hg_interface *interface, struct hg_packet_ring **ring)
{
    if (!*ring)
        return;
    interface->kernel_drops += hg_packet_ring_take_drops(*ring);
    hg_packet_ring_close(*ring);
    *ring = NULL;
}

/* Returns whether every reader has moved to its newest ring. */
static bool close_old_rings(struct hg_interface *interface)
{
    for (unsigned i = 0; i < ring_count(interface); i++) {
        if (atomic_load_explicit(&interface->rx[i].next, memory_order_acquire))
            return false;
        close_ring(interface, &interface->rx[i].old);
    }
    return true;
}

static bool is_bound_to(int socket, const struct link *link)
{
    struct sockaddr_ll address = {0};
    socklen_t size = sizeof address;
    return getsockname(socket, (struct sockaddr *)&address, &size) == 0 && address.sll_ifindex == link->index;
}

/* Brings the sockets in line with the interface as it is now. Returns 0, or -1 with errno. */
static int follow(struct hg_interface *interface, const struct link *link)
{
    for (unsigned i = 0; i < interface->plan.tx_queues; i++)
        interface->tx[i].has_carrier = link->flags & IFF_RUNNING;
    if (!is_ethernet(link))
        return 0;
    struct sockaddr_ll address = {.sll_family = AF_PACKET, .sll_ifindex = link->index};
    for (unsigned i = 0; i < interface->plan.tx_queues; i++)
        if (!is_bound_to(interface->tx[i].socket, link) &&
            bind(interface->tx[i].socket, (struct sockaddr *)&address, sizeof address))
            return -1;
    for (unsigned i = 0; i < ring_count(interface); i++)
        interface->rx[i].reader.mtu = link->mtu;

    const struct hg_packet_ring *first = interface->rx[0].newest;
    /* The kernel forms no fanout group on an interface that is down. */
    bool can_open = ring_count(interface) == 1 || (ring_count(interface) && link->flags & IFF_UP);
    if (!close_old_rings(interface) || !can_open ||
        (first && is_bound_to(hg_packet_ring_socket(first), link)))
        return 0;
    return open_rings(interface, link);
}

static int open_sockets(struct hg_interface *interface)
{
    const struct hg_interface_plan *plan = &interface->plan;
    for (uint16_t i = 0; i < plan->tx_queues; i++)
        if (hg_packet_sender_open(&interface->tx[i], interface->spec->uses_qdisc))
            return -1;
    struct link link = look_up(interface);
    return follow(interface, &link);
}

int hg_interface_start(struct hg_interface *interface, const struct hg_interface_plan *plan,
                       struct hg_error *error)
{
    interface->plan = *plan;
    if (open_sockets(interface))
        return hg_fail(error, "cannot open the interface %s: %s; %s", interface->spec->name, strerror(errno),
                       errno == ENOMEM ? "free some memory, or lower framecnt"
                                       : "this needs root or CAP_NET_RAW, and the address family AF_PACKET");
    if (plan->reading == HG_READ_EVERYTHING)
        interface->overruns = hg_overruns_start(interface->spec->name, interface->control);
    bool connected = true;
    for (unsigned i = 0; i < ring_count(interface); i++) {
        interface->rx[i].reader.pools = plan->pools;
        connected &= rte_eth_add_first_rx_callback(plan->port, i, receive, &interface->rx[i]) != NULL;
    }
    for (uint16_t i = 0; i < plan->tx_queues; i++)
        connected &= rte_eth_add_tx_callback(plan->port, i, transmit, &interface->tx[i]) != NULL;
    return connected
               ? 0
               : hg_fail(error, "cannot connect the interface %s to its port: %s; give DPDK more memory",
                         interface->spec->name, rte_strerror(rte_errno));
}

bool hg_interface_watch(struct hg_interface *interface)
{
    /* The kernel's count has only 32 bits. */
    hg_interface_missed(interface);
    struct link link = look_up(interface);
    int failure = follow(interface, &link) ? errno : 0;
    if (failure && failure != interface->failure)
        warnx("cannot open the interface %s again: %s", interface->spec->name, strerror(failure));
    interface->failure = failure;
    return !failure && is_ethernet(&link) && link.flags & IFF_RUNNING;
}

bool hg_interface_has_room(const struct hg_interface *interface, unsigned queue)
{
    const struct hg_packet_ring *ring = interface->rx[queue].reading;
    return !ring || hg_packet_ring_has_room(ring);
}

uint64_t hg_interface_bytes(const struct hg_interface *interface)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < ring_count(interface); i++)
        bytes += interface->rx[i].reader.bytes;
    return bytes;
}

uint64_t hg_interface_missed(struct hg_interface *interface)
{
    uint64_t lost = 0;
    for (unsigned i = 0; i < ring_count(interface); i++) {
        const struct rx_queue *queue = &interface->rx[i];
        interface->kernel_drops += queue->newest ? hg_packet_ring_take_drops(queue->newest) : 0;
        lost += queue->reader.lost;
    }
    return interface->kernel_drops + (interface->overruns ? hg_overruns_total(interface->overruns) : 0) +
           lost;
}

void hg_interface_close(struct hg_interface *interface)
{
    for (unsigned i = 0; i < HG_MAX_INTERFACE_QUEUES; i++) {
        close_ring(interface, &interface->rx[i].old);
        close_ring(interface, &interface->rx[i].newest);
        if (interface->tx[i].socket >= 0)
            close(interface->tx[i].socket);
    }
    hg_overruns_stop(interface->overruns);
    close(interface->control);
    hg_release_zeroed(interface, sizeof *interface);
}
