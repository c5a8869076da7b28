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

static_assert(sizeof(struct hg_segment) == 16 && offsetof(struct hg_segment, tag) == 8 &&
                  offsetof(struct hg_segment, length) == 12 && offsetof(struct hg_segment, kind) == 14,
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

/* The frame's first bytes, moved so that one tag makes no difference. A short frame gives zeros. */
STEP __m512i load_headers(const struct rte_mbuf *frame, const uint8_t **start)
{
    static const uint8_t zeros[sizeof(__m512i)];
    const uint8_t *bytes = hg_bytes(frame);
    if (unlikely(frame->pkt_len < SHORTEST))
        bytes = zeros;
    else if (unlikely(hg_load16(bytes + AT_TYPE) == htobe16(RTE_ETHER_TYPE_VLAN)))
        bytes = frame->pkt_len < SHORTEST + HG_VLAN_SIZE ? zeros : bytes + HG_VLAN_SIZE;
    *start = bytes;
    return _mm512_maskz_loadu_epi32(RTE_LEN2MASK((AT_FLAGS + 1) / 4, __mmask16), bytes);
}

STEP struct fields read_fields(struct rte_mbuf *const frames[LANES], const uint8_t *starts[LANES])
{
    __m512i pairs[LANES / 2];
#pragma GCC unroll 4
    for (size_t pair = 0; pair < LANES / 2; pair++)
        pairs[pair] = _mm512_permutex2var_epi8(load_headers(frames[2 * pair], &starts[2 * pair]),
                                               _mm512_loadu_si512(fields_of_pair),
                                               load_headers(frames[2 * pair + 1], &starts[2 * pair + 1]));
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

STEP void write_segments(const struct fields *fields, uint64_t secret, uint32_t homes[LANES],
                         struct hg_segment all[LANES])
{
    const uint64_t endpoint = UINT64_MAX >> 16;
    words source = (fields->source & endpoint) ^ secret, target = (fields->target & endpoint) ^ secret;
    words hashes = fold(source, target);
    _mm256_storeu_si256((__m256i *)homes, _mm512_cvtepi64_epi32((__m512i)(hashes >> 32)));

    words flags = fields->target >> 56, headers = HG_IPV4_SIZE + (fields->source >> 60 << 2);
    words data = (words)_mm512_subs_epu16((__m512i)(fields->checks & UINT16_MAX), (__m512i)headers);
    words length = data + (flags & HG_TCP_SYN) / HG_TCP_SYN + (flags & HG_TCP_FIN) / HG_TCP_FIN;
    __m512i numbers = _mm512_add_epi32((__m512i)fields->numbers, (__m512i)length);
    __mmask8 second_side = _mm512_cmpgt_epu64_mask((__m512i)source, (__m512i)target);
    words kinds =
        (flags & (HG_TCP_SYN | HG_TCP_ACK)) | (words)_mm512_maskz_set1_epi64(second_side, HG_SEGMENT_SIDE);
    words tags = (hashes & -HG_TAG_MARK) | HG_TAG_MARK;
    store_pairs(all, (words)_mm512_mask_rol_epi64(numbers, second_side, numbers, 32),
                tags | length << 32 | kinds << 48);
}

/* The frames of a set of UDP frames that are neither DNS nor a tunnel. */
STEP uint64_t find_unordered(const struct hg_parser *parser, const struct fields fields[], uint64_t udp)
{
    uint32_t ports[HG_BURST] = {0};
    uint8_t dns[HG_BURST / LANES] = {0};
    for (size_t first = 0; first < HG_BURST && udp >> first; first += LANES, fields++) {
        __m256i both = _mm512_cvtepi64_epi32((__m512i)((fields->source & UINT16_MAX) | fields->target << 16));
        both = _mm256_slli_epi16(both, 8) | _mm256_srli_epi16(both, 8);
        _mm256_storeu_si256((__m256i *)&ports[first], both);
        __m256i is_dns = _mm256_cmpeq_epi16(both, _mm256_set1_epi16(HG_DNS_PORT));
        __mmask8 may_be_dns = _mm256_test_epi32_mask(is_dns, is_dns);
        /* The count of questions lies where TCP has its size and its flags. */
        dns[first / LANES] = may_be_dns & lanes_equal(fields->source >> 56 << 8 | fields->target >> 56, 1);
    }
    return udp & ~hg_load64(dns) & ~find_tunnel_ports(&parser->tunnel_ports, ports, udp);
}

/* Each stage is a loop of its own, because the CPU overlaps short turns better than long ones. */
HG_WIDE struct hg_wide_segments hg_read_segments_wide(const struct hg_secret *secret,
                                                      const struct hg_parser *parser,
                                                      struct rte_mbuf *const frames[], unsigned count,
                                                      struct hg_segments *segments)
{
    const size_t groups = count / LANES;
    struct fields fields[HG_BURST / LANES];
    const uint8_t *starts[HG_BURST];
    for (size_t group = 0; group < groups; group++)
        fields[group] = read_fields(frames + group * LANES, starts + group * LANES);

    /* Each byte of these is the mask of one group. */
    uint8_t tcp[HG_BURST / LANES] = {0}, udp[HG_BURST / LANES] = {0};
    for (size_t group = 0; group < groups; group++) {
        tcp[group] = lanes_with(fields[group].checks, IPPROTO_TCP, HG_TCP_SIZE);
        udp[group] = lanes_with(fields[group].checks, IPPROTO_UDP, HG_UDP_SIZE);
    }
    const uint64_t key = secret->words[0];
    for (size_t group = 0; group < groups; group++)
        write_segments(&fields[group], key, segments->homes + group * LANES, segments->all + group * LANES);
    for (size_t group = 0; group < HG_BURST / LANES; group++) {
        const __mmask8 ipv4 = tcp[group] | udp[group];
        _mm512_storeu_si512(segments->ipv4_headers + group * LANES,
                            _mm512_maskz_add_epi64(ipv4,
                                                   _mm512_maskz_loadu_epi64(ipv4, starts + group * LANES),
                                                   _mm512_set1_epi64(HG_ETHERNET_SIZE)));
    }
    return (struct hg_wide_segments){hg_load64(tcp), find_unordered(parser, fields, hg_load64(udp))};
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
