/* This must agree with hg_parse_plain, hg_sign, hg_flow_home and hg_steering_bucket, as a test checks. */
#include "datapath/parse_wide.h"

#include "base/vectors.h"

#ifdef __x86_64__

#include "datapath/lanes.h"

/* A window is the 32 bytes from the IP length to TCP's flags. These are offsets in it. */
enum {
    WINDOW_START = 2,
    AT_LENGTH = 0,
    AT_FRAGMENT = 4,
    AT_PROTOCOL = 7,
    AT_ADDRESSES = 10,
    AT_PORTS = 18,
    AT_TCP_SIZE = 30,
    AT_FLAGS = 31
};

static_assert(sizeof(struct hg_tuple) == 16 && offsetof(struct hg_tuple, ports) == 8 &&
                  offsetof(struct hg_tuple, protocol) == 12 && offsetof(struct hg_tuple, width) == 13 &&
                  offsetof(struct hg_tuple, tcp_flags) == 14 && offsetof(struct hg_tuple, has_ports) == 15,
              "a tuple is written as two words");

/* A word with these bytes, the lowest first, in every lane. */
#define BYTES(...) ((__m512i)_mm512_set1_epi64((long long)hg_load64((const uint8_t[8]){__VA_ARGS__})))

#define WINDOW_SIZE 32

/* The window of a frame that is not to be looked at. It names no protocol. */
static const uint8_t blank[WINDOW_SIZE];

STEP const uint8_t *window_behind_tags(const uint8_t *frame, uint32_t length)
{
    for (uint32_t ip = HG_ETHERNET_SIZE + HG_VLAN_SIZE; ip + WINDOW_START + WINDOW_SIZE <= length;
         ip += HG_VLAN_SIZE) {
        if (!hg_is_vlan(hg_be16(frame + ip - HG_VLAN_SIZE - 2)))
            break;
        if (hg_plain_is_ipv4(frame + ip))
            return frame + ip + WINDOW_START;
    }
    return NULL;
}

/* Returns the frames of the set that have an IPv4 header without options, and finds their windows. */
STEP uint64_t find_windows(struct rte_mbuf *const frames[], uint64_t set, const uint8_t *windows[HG_BURST])
{
    for (size_t i = 0; i < HG_BURST; i++)
        windows[i] = blank;
    HG_FOR_EACH_FRAME (i, set) {
        const uint8_t *frame = hg_bytes(frames[i]), *window = frame + HG_ETHERNET_SIZE + WINDOW_START;
        if (likely(frames[i]->pkt_len >= HG_ETHERNET_SIZE + WINDOW_START + WINDOW_SIZE &&
                   hg_plain_is_ipv4(frame + HG_ETHERNET_SIZE)) ||
            (window = window_behind_tags(frame, frames[i]->pkt_len)))
            windows[i] = window;
        else
            set &= ~hg_bit(i);
    }
    return set;
}

struct fields {
    words addresses;
    words transport; /* from the lowest byte: the ports, the protocol, and TCP's flags and header size */
    words checks;    /* in host order, 16 bits each: the two ports, the IP length and the fragment field */
};

/* Takes two words from each of four windows, and returns the first words and then the second ones. */
STEP __m512i pick(const __m512i pairs[2], __m512i first_word, __m512i second_word)
{
    const __m512i windows =
        (__m512i)((words){0, 1, 2, 3, 0, 1, 2, 3} * (WINDOW_SIZE * UINT64_C(0x0101010101010101)));
    return _mm512_permutex2var_epi8(
        pairs[0], _mm512_add_epi8(_mm512_mask_blend_epi64(0xf0, first_word, second_word), windows), pairs[1]);
}

STEP struct fields read_fields(const uint8_t *const windows[LANES])
{
    const __m512i addresses = _mm512_add_epi8(BYTES(0, 1, 2, 3, 4, 5, 6, 7), _mm512_set1_epi8(AT_ADDRESSES));
    const __m512i transport =
        BYTES(AT_PORTS, AT_PORTS + 1, AT_PORTS + 2, AT_PORTS + 3, AT_PROTOCOL, AT_FLAGS, AT_TCP_SIZE);
    const __m512i checks = BYTES(AT_PORTS + 1, AT_PORTS, AT_PORTS + 3, AT_PORTS + 2, AT_LENGTH + 1, AT_LENGTH,
                                 AT_FRAGMENT + 1, AT_FRAGMENT);
    __m512i pairs[LANES / 2];
    for (size_t pair = 0; pair < LANES / 2; pair++)
        pairs[pair] =
            _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)windows[2 * pair])),
                               _mm256_loadu_si256((const __m256i *)windows[2 * pair + 1]), 1);
    __m512i low = pick(pairs, addresses, transport), high = pick(pairs + 2, addresses, transport);
    return (struct fields){
        (words)_mm512_shuffle_i64x2(low, high, 0x44), (words)_mm512_shuffle_i64x2(low, high, 0xee),
        (words)_mm512_mask_blend_epi64(0xf0, pick(pairs, checks, checks), pick(pairs + 2, checks, checks))};
}

/* Takes b in the lanes of the mask, and a in the others. */
STEP words choose(__mmask8 mask, words a, words b)
{
    return (words)_mm512_mask_blend_epi64(mask, (__m512i)a, (__m512i)b);
}

STEP void write_tuples(struct hg_tuple flows[LANES], const uint8_t *const windows[LANES], words transport,
                       __mmask8 tcp)
{
    const uint64_t constants = (uint64_t)HG_IPV4 << 40 | (uint64_t) true << 56;
    words flags = choose(tcp, (words){0}, transport << 8 & UINT64_C(0xff) << 48);
    store_pairs(flows, (words)_mm512_loadu_si512(windows) + AT_ADDRESSES,
                (transport & UINT64_C(0xffffffffff)) | flags | constants);
}

/* As hg_plain_has_payload. lengths has those of the IP packets. */
STEP __mmask8 lanes_with_payload(words lengths, words transport, __mmask8 tcp)
{
    words headers =
        (words)_mm512_mask_max_epu64(_mm512_set1_epi64(HG_UDP_SIZE), tcp, (__m512i)(transport >> 50 & 0x3c),
                                     _mm512_set1_epi64(HG_TCP_SIZE));
    return _mm512_cmpgt_epu64_mask((__m512i)lengths, (__m512i)(headers + HG_IPV4_SIZE));
}

/* transport has the ports in its low half. protocols has what hg_sign puts beside them. */
STEP void sign(struct hg_worker *worker, size_t first, __mmask8 lanes, words ends, words transport,
               words protocols)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_secret *secret = &worker->conf.secret;
    words mirrored_ends = ends << 32 | ends >> 32;
    words ports = transport << 32, mirrored_ports = (words)_mm512_rol_epi32((__m512i)ports, 16);
    __mmask8 same_ends = _mm512_cmpeq_epu64_mask((__m512i)ends, (__m512i)mirrored_ends);
    __mmask8 direction = _mm512_cmplt_epu64_mask((__m512i)choose(same_ends, ends, ports),
                                                 (__m512i)choose(same_ends, mirrored_ends, mirrored_ports));
    words rest = choose(direction, mirrored_ports, ports) | protocols;
    words signatures =
        fold(choose(direction, mirrored_ends, ends) ^ secret->words[0], rest ^ secret->words[1]);

    words lines = (words){0} + worker->flows.table->lines;
    words homes = (multiply(signatures >> 32, lines) + (multiply(signatures, lines) >> 32)) >> 32;
    homes = homes * (HG_FLOWS_PER_LINE * sizeof(struct hg_flow)) + (uintptr_t)worker->flows.table->slots;
    _mm512_mask_storeu_epi64(&burst->signatures[first], lanes, (__m512i)signatures);
    _mm512_mask_storeu_epi64(&burst->entries[first], lanes, (__m512i)homes);
    __m128i *directions = (__m128i *)&burst->directions[first];
    _mm_storel_epi64(directions, _mm_mask_blend_epi8(lanes, _mm_loadl_epi64(directions),
                                                     _mm_maskz_set1_epi8(direction, 1)));
}

/* Returns the lanes that this worker owns. */
STEP __mmask8 find_owners(struct hg_worker *worker, size_t first, words addresses)
{
    const struct hg_steering *steering = worker->conf.steering;
    words folded = addresses ^ addresses >> 32;
    folded ^= folded >> 16;
    words nibbles = (words)_mm512_multishift_epi64_epi8(BYTES(0, 4, 8, 12), (__m512i)folded);
    words buckets = (words)_mm512_permutexvar_epi8((__m512i)((nibbles & 0x0f0f0f0f) | 0x30201000),
                                                   _mm512_loadu_si512(steering->nibbles));
    buckets ^= buckets >> 16;
    buckets ^= buckets >> 8;
    __m512i owners = _mm512_permutex2var_epi8(_mm512_loadu_si512(steering->workers), (__m512i)buckets,
                                              _mm512_loadu_si512(steering->workers + 64));
    _mm_storel_epi64((__m128i *)&worker->burst.owners[first], _mm512_cvtepi64_epi8(owners));
    return lanes_equal((words)owners & 0xff, worker->conf.index);
}

HG_WIDE struct hg_wide_result hg_parse_wide(struct hg_worker *worker, uint64_t set)
{
    struct hg_burst *burst = &worker->burst;
    const uint8_t *windows[HG_BURST];
    uint32_t ports[HG_BURST] = {0};
    uint64_t judged = find_windows(burst->frames, set, windows);
    const bool signs = worker->conf.flows.capacity, steers = worker->conf.steering;
    const bool measures = worker->snapshot->counts_payloads;
    /* Each byte of these is the mask of eight frames. */
    uint8_t all_tcp[LANES] = {0}, all_udp[LANES] = {0}, all_own[LANES] = {0}, all_with_payload[LANES] = {0};
    for (size_t first = 0; first < HG_BURST && judged >> first; first += LANES) {
        struct fields fields = read_fields(windows + first);
        words protocols = fields.transport >> 32 & 0xff;
        __mmask8 whole = lanes_equal(fields.checks >> 48 & (HG_IPV4_MORE | HG_IPV4_OFFSET), 0);
        __mmask8 tcp = lanes_equal(protocols, IPPROTO_TCP), udp = lanes_equal(protocols, IPPROTO_UDP);
        words lengths = choose(whole, (words){0}, fields.checks >> 32 & UINT16_MAX);
        all_tcp[first / LANES] = tcp & lanes_at_least(lengths, HG_IPV4_SIZE + HG_TCP_SIZE);
        all_udp[first / LANES] = udp & lanes_at_least(lengths, HG_IPV4_SIZE + HG_UDP_SIZE);
        if (measures)
            all_with_payload[first / LANES] = lanes_with_payload(lengths, fields.transport, tcp);
        _mm256_storeu_si256((__m256i *)&ports[first], _mm512_cvtepi64_epi32((__m512i)fields.checks));
        write_tuples(burst->flows + first, windows + first, fields.transport, tcp);
        if (signs)
            sign(worker, first, UINT8_MAX, fields.addresses, fields.transport, protocols);
        all_own[first / LANES] = steers ? find_owners(worker, first, fields.addresses) : UINT8_MAX;
    }
    uint64_t udp = hg_load64(all_udp);
    uint64_t plain =
        hg_load64(all_tcp) | (udp & ~find_tunnel_ports(&worker->snapshot->parser.tunnel_ports, ports, udp));
    burst->measured = measures ? plain : 0;
    burst->with_payload = hg_load64(all_with_payload);
    return (struct hg_wide_result){judged, plain, plain & hg_load64(all_own)};
}

HG_WIDE uint64_t hg_sign_wide(struct hg_worker *worker, uint64_t set)
{
    const struct hg_tuple *flows = worker->burst.flows;
    uint64_t addresses[HG_BURST];
    HG_FOR_EACH_FRAME (i, set)
        if (likely(flows[i].width == HG_IPV4))
            addresses[i] = hg_load64(flows[i].addresses);
        else
            set &= ~hg_bit(i);
    for (size_t first = 0; first < HG_BURST && set >> first; first += LANES) {
        __mmask8 lanes = (__mmask8)(set >> first);
        words rest = (words)_mm512_permutex2var_epi64(_mm512_loadu_si512(flows + first),
                                                      (__m512i)(words){1, 3, 5, 7, 9, 11, 13, 15},
                                                      _mm512_loadu_si512(flows + first + LANES / 2));
        words without_ports = (rest >> 56 ^ 1) << 8;
        sign(worker, first, lanes, (words)_mm512_maskz_loadu_epi64(lanes, addresses + first), rest,
             (rest >> 32 & 0xff) | without_ports);
    }
    return set;
}

#else

uint64_t hg_sign_wide(struct hg_worker *worker __rte_unused, uint64_t set __rte_unused)
{
    return 0;
}

struct hg_wide_result hg_parse_wide(struct hg_worker *worker __rte_unused, uint64_t set __rte_unused)
{
    return (struct hg_wide_result){0};
}

#endif
