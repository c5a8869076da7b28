#include "flow/dedup.h"

#include <rte_bitops.h>
#include <rte_common.h>

#include "base/memory.h"
#include "flow/digest.h"
#include "packet/parse.h"

/* Sized for a packet every 50 ns, with a set for each. */
#define PACKET_INTERVAL 50
#define MIN_SETS (UINT64_C(1) << 14)
#define MAX_SETS (UINT64_C(1) << 19)
#define MAX_BYTES ((size_t)MAX_SETS * sizeof(struct hg_dedup_set))

static size_t bytes_for(uint64_t window)
{
    uint64_t sets = RTE_MAX(window / PACKET_INTERVAL, MIN_SETS);
    return rte_align64prevpow2(RTE_MIN(sets, MAX_SETS)) * sizeof(struct hg_dedup_set);
}

int hg_dedup_init(struct hg_dedup *dedup, struct hg_error *error)
{
    *dedup = (struct hg_dedup){.sets = hg_zeroed_table(MAX_BYTES)};
    return dedup->sets ? 0
                       : hg_fail(error,
                                 "cannot reserve %zu MB for the table of --dedup; raise the limit on address "
                                 "space (ulimit -v)",
                                 MAX_BYTES >> 20);
}

void hg_dedup_set_window(struct hg_dedup *dedup, uint64_t window)
{
    /* The kernel takes the pages back and gives zeros in their place, unless they are locked. */
    if (dedup->window && madvise(dedup->sets, MAX_BYTES, MADV_DONTNEED))
        memset(dedup->sets, 0, bytes_for(dedup->window));
    dedup->mask = bytes_for(window) / sizeof(struct hg_dedup_set) - 1;
    dedup->window = window;
}

void hg_dedup_free(struct hg_dedup *dedup)
{
    if (dedup->sets)
        hg_release_zeroed(dedup->sets, MAX_BYTES);
}

/* The size of what follows the tags of a frame that is not IP, without the padding that Ethernet adds. */
static size_t size_without_padding(uint16_t ethertype, const uint8_t *payload, size_t size)
{
    enum { ARP_FIXED_SIZE = 8, LEAST_PAYLOAD = 46 };
    if (ethertype == HG_TYPE_ARP && size >= ARP_FIXED_SIZE)
        return RTE_MIN(size, ARP_FIXED_SIZE + 2 * ((size_t)payload[4] + payload[5]));
    if (ethertype && ethertype < HG_TYPE_LEAST)
        return RTE_MIN(size, (size_t)ethertype);
    /* Nothing says where other payloads end, but padding is zeros, and only the shortest frames have any. */
    while (size && size <= LEAST_PAYLOAD && !payload[size - 1])
        size--;
    return size;
}

static inline uint64_t fingerprint_of_ip(const struct hg_secret *secret, const struct hg_tuple *tuple,
                                         const uint8_t *ip, const uint8_t *end)
{
    uint64_t head, detail;
    if (tuple->width == HG_IPV4) {
        head = hg_load64(ip) & ~htobe64(UINT64_C(0xff) << 48);
        detail = ip[9];
    } else {
        head = hg_load32(ip) & ~htobe32(0xffU << 20);
        detail = (uint64_t)hg_load16(ip + 4) << 8 | ip[6];
    }
    return hg_digest(tuple->addresses, (size_t)(end - tuple->addresses),
                     hg_sign_within(secret, head, detail));
}

uint64_t hg_fingerprint_plain(const struct hg_secret *secret, const struct hg_tuple *tuple,
                              const uint8_t *frame_end)
{
    const uint8_t *declared_end = hg_plain_transport_header(tuple) + hg_plain_declared(tuple);
    return fingerprint_of_ip(secret, tuple, hg_plain_ip_header(tuple), RTE_MIN(declared_end, frame_end));
}

uint64_t hg_fingerprint(const struct hg_secret *secret, const uint8_t *frame, const struct hg_packet *packet)
{
    const uint8_t *start = frame + packet->trusted_start, *end = frame + packet->trusted_end;
    if (hg_tuple_is_ip(&packet->trusted))
        return fingerprint_of_ip(secret, &packet->trusted, start, end);
    /* No router rewrites these MACs, and they may be all that tells two such frames apart. */
    struct hg_signature macs = hg_sign(secret, &packet->trusted);
    return hg_digest(start, size_without_padding(packet->ethertype, start, (size_t)(end - start)),
                     hg_sign_within(secret, macs.value + macs.direction, packet->ethertype));
}
