#include "port/af_packet.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/if_packet.h>

#include <headgate/limits.h>

#include "base/hash.h"

#define MAX_QUEUES_PER_PORT 16

static struct ring {
    int socket, interface;
    uint16_t group;
    uint64_t overflows;
} rings[HG_MAX_PORTS * MAX_QUEUES_PER_PORT];
static unsigned ring_count;

static int set_option(int socket, int level, int name, const void *value, socklen_t size)
{
    return (int)syscall(SYS_setsockopt, socket, level, name, value, size);
}

/*
 * Joins a fanout group as the driver asked, with two changes. The kernel's reassembly is off, because it
 * swallows incomplete IPv4 datagrams and makes others too long for the ring. And the kernel picks the group's
 * id, because the driver's can collide with another process's.
 */
static int join_fanout(int socket, uint32_t asked)
{
    struct sockaddr_ll address = {0};
    socklen_t size = sizeof address;
    if (getsockname(socket, (struct sockaddr *)&address, &size))
        return -1;
    const struct ring *sibling = rings;
    while (sibling < rings + ring_count && sibling->interface != address.sll_ifindex)
        sibling++;

    uint32_t flags = asked >> 16 & ~(uint32_t)PACKET_FANOUT_FLAG_DEFRAG;
    uint32_t fanout = sibling < rings + ring_count ? flags << 16 | sibling->group
                                                   : (flags | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
    size = sizeof fanout;
    if (set_option(socket, SOL_PACKET, PACKET_FANOUT, &fanout, size) ||
        getsockopt(socket, SOL_PACKET, PACKET_FANOUT, &fanout, &size))
        return -1;
    if (ring_count < sizeof rings / sizeof *rings)
        rings[ring_count++] = (struct ring){socket, address.sll_ifindex, (uint16_t)fanout, 0};
    return 0;
}

/*
 * Replaces the C library's setsockopt, because the driver has no arguments for its fanout group and does not
 * expose its sockets.
 */
int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
    if (level == SOL_PACKET && optname == PACKET_FANOUT && optlen == sizeof(uint32_t))
        return join_fanout(fd, hg_load32(optval));
    return set_option(fd, level, optname, optval, optlen);
}

/* Reading the kernel's count resets it, so a driver that reads it too counts only the rest. */
uint64_t hg_af_packet_overflows(unsigned interface)
{
    uint64_t sum = 0;
    for (struct ring *ring = rings; ring < rings + ring_count; ring++) {
        struct tpacket_stats stats;
        socklen_t size = sizeof stats;
        if (ring->interface != (int)interface)
            continue;
        if (getsockopt(ring->socket, SOL_PACKET, PACKET_STATISTICS, &stats, &size) == 0)
            ring->overflows += stats.tp_drops;
        sum += ring->overflows;
    }
    return sum;
}
