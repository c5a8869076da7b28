#include "port/descriptions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <rte_jhash.h>

#include "base/error.h"
#include "port/packet_filters.h"

#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

/* A frame is known by the hash of so many of its first bytes, which reach past a tunnel's headers. */
#define HASHED_BYTES 192u

#define SETS 4096u
#define WAYS 4u

/* These bound the time for which a flood of descriptions can hold the reader up. */
#define MOST_READ_FOR_A_FRAME 4096u
#define MOST_READ_TO_KEEP_UP 256u
#define KEEP_UP_FRAMES 1024u

/* Joined UDP whose description has been read, and that the ring's reader has not reached yet. */
struct description {
    uint32_t hash;
    uint16_t datagram_size;
    uint16_t frames; /* several may start with the same bytes; 0 in a vacant way */
};

struct hg_descriptions {
    int socket;
    unsigned frames_since_keeping_up;
    struct description sets[SETS][WAYS];
};

struct hg_descriptions *hg_descriptions_open(int interface, int queue_bytes)
{
    const int on = 1;
    const struct sockaddr_ll address = {
        .sll_family = AF_PACKET, .sll_protocol = RTE_BE16(ETH_P_ALL), .sll_ifindex = interface};
    struct hg_descriptions *descriptions = hg_need(calloc(1, sizeof *descriptions));
    const int own = descriptions->socket = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (own >= 0 && hg_packet_filter_joined_udp(own, HASHED_BYTES) == 0 &&
        setsockopt(own, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof on) == 0 &&
        bind(own, (const struct sockaddr *)&address, sizeof address) == 0) {
        hg_packet_set_queue(own, queue_bytes);
        return descriptions;
    }
    int cause = errno;
    hg_descriptions_close(descriptions);
    errno = cause;
    return NULL;
}

static uint32_t hash_of(const uint8_t *frame, size_t length)
{
    return rte_jhash(frame, (uint32_t)RTE_MIN(length, (size_t)HASHED_BYTES), 0);
}

static struct description *find(struct hg_descriptions *descriptions, uint32_t hash)
{
    struct description *set = descriptions->sets[hash % SETS];
    for (unsigned way = 0; way < WAYS; way++)
        if (set[way].frames && set[way].hash == hash)
            return &set[way];
    return NULL;
}

/* In a full set the oldest goes, since the ring may have had no room for its frame. */
static void remember(struct hg_descriptions *descriptions, uint32_t hash, uint16_t datagram_size)
{
    struct description *set = descriptions->sets[hash % SETS], *known = find(descriptions, hash);
    if (known) {
        *known = (struct description){hash, datagram_size, (uint16_t)(known->frames + 1)};
        return;
    }
    unsigned way = 0;
    while (way < WAYS - 1 && set[way].frames)
        way++;
    memmove(set + 1, set, way * sizeof *set);
    set[0] = (struct description){hash, datagram_size, 1};
}

/* Reads up to so many descriptions, and stops after that of the wanted frame, if one is given. */
static void read_descriptions(struct hg_descriptions *descriptions, unsigned most, const uint32_t *wanted)
{
    for (; most; most--) {
        struct {
            struct virtio_net_hdr header;
            uint8_t frame[HASHED_BYTES + sizeof(uint32_t)]; /* the hash reads whole words */
        } message;
        ssize_t length = recv(descriptions->socket, &message, sizeof message, 0);
        if (length < 0 && errno == EAGAIN)
            return;
        /* Any other error stands for a frame that has no description, or for a link that was down. */
        if (length < (ssize_t)sizeof message.header)
            continue;
        uint32_t hash = hash_of(message.frame, (size_t)length - sizeof message.header);
        if (message.header.gso_type == VIRTIO_NET_HDR_GSO_UDP_L4)
            remember(descriptions, hash, message.header.gso_size);
        if (wanted && hash == *wanted)
            return;
    }
}

unsigned hg_datagram_size(struct hg_descriptions *descriptions, const uint8_t *frame, uint32_t length)
{
    if (hg_is_bare_tcp(frame, length))
        return 0;
    const uint32_t hash = hash_of(frame, length);
    if (!find(descriptions, hash))
        read_descriptions(descriptions, MOST_READ_FOR_A_FRAME, &hash);
    struct description *found = find(descriptions, hash);
    if (!found)
        return 0;
    found->frames--;
    return found->datagram_size;
}

void hg_descriptions_keep_up(struct hg_descriptions *descriptions, unsigned frames)
{
    descriptions->frames_since_keeping_up += frames;
    if (descriptions->frames_since_keeping_up < KEEP_UP_FRAMES)
        return;
    descriptions->frames_since_keeping_up = 0;
    read_descriptions(descriptions, MOST_READ_TO_KEEP_UP, NULL);
}

void hg_descriptions_close(struct hg_descriptions *descriptions)
{
    if (descriptions && descriptions->socket >= 0)
        close(descriptions->socket);
    free(descriptions);
}
