/*
 * The ring is of TPACKET_V2, in which a frame can be read as soon as it has arrived. V3, which libpcap
 * prefers, hides frames for a millisecond or more, and those of two interfaces could then not be merged
 * without delay. A frame that is longer than a slot comes through the socket's queue instead.
 */
#include "port/packet_ring.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <rte_ether.h>

#include "buffer/arrival.h"
#include "port/descriptions.h"
#include "port/offloads.h"
#include "port/packet_filters.h"

/* An odd number of cache lines. With a power of two, the slots' headers would share a few sets of each cache.
 */
#define SLOT_SIZE (31u * 64)
#define BLOCK_SIZE (128u << 10)
#define BLOCK_SLOTS (BLOCK_SIZE / SLOT_SIZE)
#define QUEUE_BYTES (16 << 20)

#define ADDRESSES_SIZE ((size_t)2 * RTE_ETHER_ADDR_LEN)
#define LONGEST_LINK_HEADER 256u
#define LONGEST_READ (UINT16_MAX + LONGEST_LINK_HEADER)

static_assert(SLOT_SIZE + RTE_VLAN_HLEN <= HG_BUFFER_ROOM, "a slot's frame fits a plain buffer");
static_assert(BLOCK_SLOTS >= HG_BURST, "a burst does not go round the ring");
static_assert(HG_JUMBO_ROOM > HG_MAX_FRAME + RTE_ETHER_HDR_LEN,
              "a frame that was cut must count as oversize");

struct hg_packet_ring {
    int socket;
    uint8_t *slots;
    unsigned slot_count, next;
    struct hg_descriptions *descriptions; /* NULL unless it cuts UDP */

    /* A frame that needs more than copying lies here, with its tag, until all its segments are read. */
    struct hg_segmenter segmenter;
    struct hg_stamp stamp;
    uint8_t scratch[RTE_VLAN_HLEN + LONGEST_READ];
};

static size_t mapped_size(const struct hg_packet_ring *ring)
{
    return (size_t)ring->slot_count / BLOCK_SLOTS * BLOCK_SIZE;
}

static int set_up(struct hg_packet_ring *ring, int interface)
{
    const int version = TPACKET_V2, on = 1;
    const struct tpacket_req request = {.tp_block_size = BLOCK_SIZE,
                                        .tp_block_nr = ring->slot_count / BLOCK_SLOTS,
                                        .tp_frame_size = SLOT_SIZE,
                                        .tp_frame_nr = ring->slot_count};
    const struct sockaddr_ll address = {
        .sll_family = AF_PACKET, .sll_protocol = RTE_BE16(ETH_P_ALL), .sll_ifindex = interface};
    hg_packet_set_queue(ring->socket, QUEUE_BYTES);
    if (hg_packet_filter(ring->socket, HG_READ_NOTHING) ||
        setsockopt(ring->socket, SOL_PACKET, PACKET_VERSION, &version, sizeof version) ||
        setsockopt(ring->socket, SOL_PACKET, PACKET_COPY_THRESH, &on, sizeof on) ||
        setsockopt(ring->socket, SOL_PACKET, PACKET_RX_RING, &request, sizeof request))
        return -1;
    void *slots = mmap(NULL, mapped_size(ring), PROT_READ | PROT_WRITE, MAP_SHARED, ring->socket, 0);
    if (slots == MAP_FAILED)
        return -1;
    ring->slots = slots;
    return bind(ring->socket, (const struct sockaddr *)&address, sizeof address);
}

struct hg_packet_ring *hg_packet_ring_open(int interface, unsigned frames)
{
    struct hg_packet_ring *ring = hg_need(calloc(1, sizeof *ring));
    ring->slot_count = RTE_ALIGN_MUL_CEIL(frames, BLOCK_SLOTS);
    ring->socket = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (ring->socket >= 0 && set_up(ring, interface) == 0)
        return ring;
    int cause = errno;
    hg_packet_ring_close(ring);
    errno = cause;
    return NULL;
}

int hg_packet_ring_cut_udp(struct hg_packet_ring *ring, int interface)
{
    ring->descriptions = hg_descriptions_open(interface, QUEUE_BYTES);
    return ring->descriptions ? 0 : -1;
}

int hg_packet_ring_socket(const struct hg_packet_ring *ring)
{
    return ring->socket;
}

static unsigned index_of(const struct hg_packet_ring *ring, unsigned ahead)
{
    unsigned at = ring->next + ahead;
    return at < ring->slot_count ? at : at - ring->slot_count;
}

static struct tpacket2_hdr *slot_at(const struct hg_packet_ring *ring, unsigned ahead)
{
    size_t at = index_of(ring, ahead);
    return (void *)(ring->slots + at * SLOT_SIZE + at / BLOCK_SLOTS * (BLOCK_SIZE % SLOT_SIZE));
}

static bool is_filled(const struct tpacket2_hdr *slot)
{
    return __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER;
}

static struct hg_stamp stamp_of(const struct tpacket2_hdr *slot)
{
    return (struct hg_stamp){.nanoseconds = slot->tp_nsec, .seconds = slot->tp_sec};
}

static unsigned tag_size(const struct tpacket2_hdr *slot)
{
    return slot->tp_status & TP_STATUS_VLAN_VALID ? RTE_VLAN_HLEN : 0;
}

/* The NIC or the kernel has taken the outer tag off. The untagged frame must lie tag_size bytes after start.
 */
static void restore_tag(uint8_t *start, const struct tpacket2_hdr *slot)
{
    if (!tag_size(slot))
        return;
    const rte_be16_t tag[] = {rte_cpu_to_be_16(slot->tp_vlan_tpid), rte_cpu_to_be_16(slot->tp_vlan_tci)};
    memmove(start, start + sizeof tag, ADDRESSES_SIZE);
    memcpy(start + ADDRESSES_SIZE, tag, sizeof tag);
}

/* Returns the frame's length, or 0 if there was no room for it, in the socket's queue or here. */
static uint32_t fetch_whole(struct hg_packet_ring *ring, const struct tpacket2_hdr *slot, uint8_t *to)
{
    if (slot->tp_snaplen == slot->tp_len) {
        memcpy(to, (const uint8_t *)slot + slot->tp_mac, slot->tp_len);
        return slot->tp_len;
    }
    if (!(slot->tp_status & TP_STATUS_COPY))
        return 0;
    ssize_t length = recv(ring->socket, to, LONGEST_READ, 0);
    if (length < 0) /* That call only reported that the interface had been down. */
        length = recv(ring->socket, to, LONGEST_READ, 0);
    return length < 0 || slot->tp_len > LONGEST_READ ? 0 : (uint32_t)length;
}

static __rte_noinline void start_segmenting(struct hg_packet_ring *ring, struct hg_packet_reader *reader,
                                            const struct tpacket2_hdr *slot)
{
    uint8_t *untagged = ring->scratch + tag_size(slot);
    uint32_t length = fetch_whole(ring, slot, untagged);
    if (!length) {
        /* A joined frame stands for at least so many. */
        reader->lost += 1 + slot->tp_len / (reader->mtu + LONGEST_LINK_HEADER);
        return;
    }
    struct hg_offloads offloads = {.mtu = reader->mtu};
    if (ring->descriptions)
        offloads.datagram_size = hg_datagram_size(ring->descriptions, untagged, length);
    restore_tag(ring->scratch, slot);
    ring->stamp = stamp_of(slot);
    /* LRO in a NIC leaves no mark but a checksum that is said to be right. */
    offloads.any = offloads.datagram_size || slot->tp_status & TP_STATUS_CSUMNOTREADY ||
                   (slot->tp_status & TP_STATUS_CSUM_VALID && length > HG_MAX_FRAME);
    hg_segmenter_start(&ring->segmenter, ring->scratch, length + tag_size(slot), offloads);
}

/* Returns NULL if there is no buffer. A frame that needs a jumbo buffer is then lost, and any other waits. */
static __rte_noinline struct rte_mbuf *next_segment(struct hg_packet_ring *ring,
                                                    struct hg_packet_reader *reader)
{
    uint32_t length = RTE_MIN(hg_segmenter_next_length(&ring->segmenter), (uint32_t)HG_JUMBO_ROOM);
    struct rte_mbuf *frame = hg_buffer_take(&reader->pools, length);
    if (frame) {
        hg_segmenter_write(&ring->segmenter, hg_bytes(frame), length);
        hg_stamp(frame, ring->stamp);
    } else if (length > HG_BUFFER_ROOM) {
        hg_segmenter_skip(&ring->segmenter);
        reader->lost++;
    }
    return frame;
}

/* Whether the slot holds a whole frame that needs only to be copied. */
static bool is_ordinary(const struct tpacket2_hdr *slot)
{
    return is_filled(slot) && slot->tp_snaplen == slot->tp_len && !(slot->tp_status & TP_STATUS_CSUMNOTREADY);
}

static void release_slot(struct tpacket2_hdr *slot)
{
    __atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
}

static void prefetch_slot(const struct tpacket2_hdr *slot)
{
    hg_prefetch_for_writing(slot);
    rte_prefetch0((const uint8_t *)slot + RTE_CACHE_LINE_SIZE);
}

static void copy_slot(struct rte_mbuf *frame, const struct tpacket2_hdr *slot)
{
    frame->pkt_len = frame->data_len = (uint16_t)(slot->tp_len + tag_size(slot));
    hg_copy_frame(hg_bytes(frame) + tag_size(slot), (const uint8_t *)slot + slot->tp_mac, slot->tp_len);
    restore_tag(hg_bytes(frame), slot);
    hg_stamp(frame, stamp_of(slot));
}

/* Reads up to the first slot that is not ordinary. Each step is a loop, so that its cache misses overlap. */
static unsigned copy_ordinary(struct hg_packet_ring *ring, struct hg_packet_reader *reader,
                              struct rte_mbuf *frames[], unsigned room)
{
    struct tpacket2_hdr *slots[HG_BURST];
    unsigned count = 0;
    while (count < RTE_MIN(room, (unsigned)HG_BURST) && is_ordinary(slots[count] = slot_at(ring, count)))
        count++;
    if (!count || !hg_buffers_take(&reader->pools, frames, count))
        return 0;
    for (unsigned i = 0; i < count; i++) {
        hg_prefetch_for_writing(hg_stamp_of(frames[i]));
        hg_prefetch_for_writing(hg_bytes(frames[i]));
    }
    ring->next = index_of(ring, count);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        /* Only behind a backlog, since it would otherwise take lines that the kernel is about to write. */
        if (count == room)
            prefetch_slot(slot_at(ring, i));
        copy_slot(frames[i], slots[i]);
        release_slot(slots[i]);
        bytes += frames[i]->pkt_len;
    }
    reader->bytes += bytes;
    return count;
}

unsigned hg_packet_ring_read(struct hg_packet_ring *ring, struct hg_packet_reader *reader,
                             struct rte_mbuf *frames[], unsigned room)
{
    unsigned count = 0;
    while (count < room) {
        struct tpacket2_hdr *slot = slot_at(ring, 0);
        if (unlikely(hg_segmenter_has_more(&ring->segmenter))) {
            if (!(frames[count] = next_segment(ring, reader)))
                break;
            reader->bytes += frames[count++]->pkt_len;
        } else if (unlikely(is_filled(slot) && !is_ordinary(slot))) {
            start_segmenting(ring, reader, slot);
            release_slot(slot);
            ring->next = index_of(ring, 1);
        } else {
            unsigned copied = copy_ordinary(ring, reader, frames + count, room - count);
            if (!copied)
                break;
            count += copied;
        }
    }
    if (count && ring->descriptions)
        hg_descriptions_keep_up(ring->descriptions, count);
    return count;
}

bool hg_packet_ring_is_empty(const struct hg_packet_ring *ring)
{
    return !hg_segmenter_has_more(&ring->segmenter) && !is_filled(slot_at(ring, 0));
}

bool hg_packet_ring_has_room(const struct hg_packet_ring *ring)
{
    return !is_filled(slot_at(ring, ring->slot_count - ring->slot_count / 16));
}

unsigned hg_packet_ring_take_drops(const struct hg_packet_ring *ring)
{
    struct tpacket_stats stats = {0};
    socklen_t size = sizeof stats;
    getsockopt(ring->socket, SOL_PACKET, PACKET_STATISTICS, &stats, &size);
    return stats.tp_drops;
}

void hg_packet_ring_close(struct hg_packet_ring *ring)
{
    if (ring->slots)
        munmap(ring->slots, mapped_size(ring));
    if (ring->socket >= 0)
        close(ring->socket);
    hg_descriptions_close(ring->descriptions);
    free(ring);
}
