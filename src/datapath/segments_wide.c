/* This must agree with the rest of hg_read_segments, as a test checks. */
#include "datapath/segments_wide.h"

#ifdef __x86_64__

#include <rte_ether.h>

#include "datapath/lanes.h"

/* Offsets in a frame without a tag. */
enum {
    AT_TYPE = 12,
    AT_VERSION = 14,
    AT_LENGTH = 16,
    AT_FRAGMENT = 20,
    AT_PROTOCOL = 23,
    AT_SOURCE = 26,
    AT_TARGET = 30,
    AT_PORTS = 34,
    AT_SEQUENCE = 38,
    AT_ACKNOWLEDGED = 42,
    AT_SIZE = 46,
    AT_FLAGS = 47,
    SHORTEST = HG_ETHERNET_SIZE + HG_IPV4_SIZE + HG_TCP_SIZE,
};

static_assert(sizeof(struct hg_segment) == 16 && offsetof(struct hg_segment, end) == 4 &&
                  offsetof(struct hg_segment, acknowledged) == 8 &&
                  offsetof(struct hg_segment, flags) == 12 && offsetof(struct hg_segment, side) == 13,
              "a segment is written as two words");

/* Each is listed from its lowest byte. */
struct fields {
    words source;  /* the port and the address as they lie in the frame, and TCP's size */
    words target;  /* the same, and TCP's flags */
    words numbers; /* in host order: the sequence number and the acknowledged one */
    words checks;  /* in host order: the IP length, the fragment field, the protocol, the version and the
                      EtherType */
};

#define AS_IS_16(at) (at), (at) + 1
#define AS_IS_32(at) AS_IS_16(at), AS_IS_16((at) + 2)
#define SWAPPED_16(at) (at) + 1, (at)
#define SWAPPED_32(at) SWAPPED_16((at) + 2), SWAPPED_16(at)
#define SOURCE(at) AS_IS_16((at) + AT_PORTS), AS_IS_32((at) + AT_SOURCE), 0, (at) + AT_SIZE
#define TARGET(at) AS_IS_16((at) + AT_PORTS + 2), AS_IS_32((at) + AT_TARGET), 0, (at) + AT_FLAGS
#define NUMBERS(at) SWAPPED_32((at) + AT_SEQUENCE), SWAPPED_32((at) + AT_ACKNOWLEDGED)
#define CHECKS(at)                                                                                           \
    SWAPPED_16((at) + AT_LENGTH), SWAPPED_16((at) + AT_FRAGMENT), (at) + AT_PROTOCOL, (at) + AT_VERSION,     \
        SWAPPED_16((at) + AT_TYPE)

/* Where the bytes of the fields lie in two frames, of which each fills a vector. */
static const uint8_t fields_of_pair[64] = {SOURCE(0),  SOURCE(64),  TARGET(0), TARGET(64),
                                           NUMBERS(0), NUMBERS(64), CHECKS(0), CHECKS(64)};

/* The frame's first bytes, moved so that one tag makes no difference. A frame that is too short gives zeros.
 */
STEP __m512i load_headers(const struct rte_mbuf *frame)
{
    const uint8_t *bytes = hg_bytes(frame);
    const __mmask16 wanted = RTE_LEN2MASK((AT_FLAGS + 1) / 4, __mmask16);
    if (unlikely(frame->pkt_len < SHORTEST))
        return _mm512_setzero_si512();
    if (likely(hg_load16(bytes + AT_TYPE) != htobe16(RTE_ETHER_TYPE_VLAN)))
        return _mm512_maskz_loadu_epi32(wanted, bytes);
    return _mm512_maskz_loadu_epi32(frame->pkt_len < SHORTEST + HG_VLAN_SIZE ? 0 : wanted,
                                    bytes + HG_VLAN_SIZE);
}

STEP struct fields read_fields(struct rte_mbuf *const frames[LANES])
{
    __m512i pairs[LANES / 2];
#pragma GCC unroll 4
    for (size_t pair = 0; pair < LANES / 2; pair++)
        pairs[pair] =
            _mm512_permutex2var_epi8(load_headers(frames[2 * pair]), _mm512_loadu_si512(fields_of_pair),
                                     load_headers(frames[2 * pair + 1]));
    enum { LOW_HALVES = 0x44, HIGH_HALVES = 0xee, EVEN_QUARTERS = 0x88, ODD_QUARTERS = 0xdd };
    __m512i ends[] = {_mm512_shuffle_i64x2(pairs[0], pairs[1], LOW_HALVES),
                      _mm512_shuffle_i64x2(pairs[2], pairs[3], LOW_HALVES)};
    __m512i rest[] = {_mm512_shuffle_i64x2(pairs[0], pairs[1], HIGH_HALVES),
                      _mm512_shuffle_i64x2(pairs[2], pairs[3], HIGH_HALVES)};
    return (struct fields){(words)_mm512_shuffle_i64x2(ends[0], ends[1], EVEN_QUARTERS),
                           (words)_mm512_shuffle_i64x2(ends[0], ends[1], ODD_QUARTERS),
                           (words)_mm512_shuffle_i64x2(rest[0], rest[1], EVEN_QUARTERS),
                           (words)_mm512_shuffle_i64x2(rest[0], rest[1], ODD_QUARTERS)};
}

/* The lanes with a whole IPv4 packet of this protocol, without options, and with room for its header. */
STEP __mmask8 lanes_with(words checks, uint64_t protocol, uint64_t header_size)
{
    const uint64_t compared = (uint64_t)UINT32_MAX << 32 | (uint64_t)(HG_IPV4_MORE | HG_IPV4_OFFSET) << 16;
    return lanes_equal(checks & compared, ((uint64_t)HG_TYPE_IPV4 << 16 | 0x4500 | protocol) << 32) &
           lanes_at_least(checks & UINT16_MAX, HG_IPV4_SIZE + header_size);
}

STEP void write_segments(struct fields fields, uint64_t secret, uint64_t hashes[LANES],
                         struct hg_segment all[LANES])
{
    const uint64_t endpoint = UINT64_MAX >> 16;
    words source = (fields.source & endpoint) ^ secret, target = (fields.target & endpoint) ^ secret;
    _mm512_storeu_si512(hashes, (__m512i)fold(source, target));

    words flags = fields.target >> 56;
    words data = (fields.checks & UINT16_MAX) - HG_IPV4_SIZE - (fields.source >> 60 << 2);
    words end = fields.numbers + data + (flags & HG_TCP_SYN) / HG_TCP_SYN + (flags & HG_TCP_FIN) / HG_TCP_FIN;
    words low = (fields.numbers & UINT32_MAX) | end << 32;
    words high = fields.numbers >> 32 | flags << 32 | ((words)(source > target) & UINT64_C(1) << 40);
    store_pairs(all, low, high);
}

HG_WIDE struct hg_wide_segments hg_read_segments_wide(const struct hg_secret *secret,
                                                      const struct hg_parser *parser,
                                                      struct rte_mbuf *const frames[], unsigned count,
                                                      struct hg_segments *segments)
{
    uint64_t tcp = 0, udp = 0, dns = 0;
    uint32_t ports[HG_BURST] = {0};
    const uint64_t key = secret->words[0];
    for (size_t first = 0; first + LANES <= count; first += LANES) {
        struct fields fields = read_fields(frames + first);
        tcp |= (uint64_t)lanes_with(fields.checks, IPPROTO_TCP, HG_TCP_SIZE) << first;
        udp |= (uint64_t)lanes_with(fields.checks, IPPROTO_UDP, HG_UDP_SIZE) << first;
        write_segments(fields, key, segments->hashes + first, segments->all + first);
        __m256i both = _mm512_cvtepi64_epi32((__m512i)((fields.source & UINT16_MAX) | fields.target << 16));
        both = _mm256_slli_epi16(both, 8) | _mm256_srli_epi16(both, 8);
        _mm256_storeu_si256((__m256i *)&ports[first], both);
        __m256i is_dns = _mm256_cmpeq_epi16(both, _mm256_set1_epi16(HG_DNS_PORT));
        dns |= (uint64_t)_mm256_test_epi32_mask(is_dns, is_dns) << first;
    }
    return (struct hg_wide_segments){tcp, udp & ~dns & ~find_tunnel_ports(&parser->tunnel_ports, ports, udp)};
}

#else

struct hg_wide_segments hg_read_segments_wide(const struct hg_secret *secret __rte_unused,
                                              const struct hg_parser *parser __rte_unused,
                                              struct rte_mbuf *const frames[] __rte_unused,
                                              unsigned count __rte_unused,
                                              struct hg_segments *segments __rte_unused)
{
    return (struct hg_wide_segments){0};
}

#endif
