#include "engine/af_packet.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/if_packet.h>

#include <headgate/limits.h>

#define QUEUES_OF_A_PORT 16

static struct ring {
    int socket, interface;
    uint64_t overflows;
} rings[HG_MAX_PORTS * QUEUES_OF_A_PORT];
static unsigned ring_count;

static void remember(int socket)
{
    struct sockaddr_ll address = {0};
    socklen_t size = sizeof address;
    if (ring_count < sizeof rings / sizeof *rings &&
        getsockname(socket, (struct sockaddr *)&address, &size) == 0)
        rings[ring_count++] = (struct ring){socket, address.sll_ifindex, 0};
}

/*
 * Stands in for the C library's, for the whole process. The driver has no argument to stop it from asking the
 * kernel to reassemble IPv4, which swallows incomplete datagrams and makes others too long for its ring. Nor
 * does it show its sockets. Both pass through here when it joins a fanout group.
 */
int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
    uint32_t fanout;
    if (level == SOL_PACKET && optname == PACKET_FANOUT && optlen == sizeof fanout) {
        memcpy(&fanout, optval, sizeof fanout);
        fanout &= ~((uint32_t)PACKET_FANOUT_FLAG_DEFRAG << 16);
        optval = &fanout;
        remember(fd);
    }
    return (int)syscall(SYS_setsockopt, fd, level, optname, optval, optlen);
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
