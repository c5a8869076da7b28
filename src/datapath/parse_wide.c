/* This must agree with hg_parse_plain, hg_sign, hg_flow_home and hg_steering_bucket, as a test checks. */
#include "datapath/parse_wide.h"

#include "base/vectors.h"

#ifdef __x86_64__

#include "datapath/lanes.h"

/* A window is the 32 bytes from IPv4's length to TCP's flags. These are offsets in it. */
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

/* In IPv6 it starts here, so that the ports and TCP's fields lie where they do in IPv4. */
#define IPV6_WINDOW_START (HG_IPV6_SIZE - AT_PORTS)

/* Fills in the windows of the frames whose IPv4 headers are known, and returns those. The rest get blanks. */
STEP uint64_t start_windows(const uint8_t *const ipv4_headers[], uint64_t set,
                            const uint8_t *windows[HG_BURST])
{
    const __m512i blanks = _mm512_set1_epi64((long long)blank);
    uint64_t known = 0;
    for (size_t first = 0; first < HG_BURST; first += LANES) {
        __m512i starts = blanks;
        if (ipv4_headers) {
            const __m512i headers = _mm512_loadu_si512(ipv4_headers + first);
            const __mmask8 lanes = _mm512_mask_test_epi64_mask((__mmask8)(set >> first), headers, headers);
            starts = _mm512_mask_add_epi64(blanks, lanes, headers, _mm512_set1_epi64(WINDOW_START));
            known |= (uint64_t)lanes << first;
        }
        _mm512_storeu_si512(windows + first, starts);
    }
    return known;
}

/* Returns the frames of the set that have IPv6, or IPv4 without options, and finds their windows. */
STEP uint64_t find_windows(struct rte_mbuf *const frames[], uint64_t set, const uint8_t *windows[HG_BURST],
                           uint64_t *ipv6, uint64_t *tagged)
{
    HG_FOR_EACH_FRAME (i, set) {
        const uint8_t *ip = hg_bytes(frames[i]) + HG_ETHERNET_SIZE;
        int32_t room = (int32_t)frames[i]->pkt_len - HG_ETHERNET_SIZE;
        for (;; ip += HG_VLAN_SIZE, room -= HG_VLAN_SIZE) {
            if (likely(room >= WINDOW_START + WINDOW_SIZE && hg_plain_is_ipv4(ip))) {
                windows[i] = ip + WINDOW_START;
            } else if (room >= HG_IPV6_SIZE + HG_TCP_SIZE && hg_plain_is_ipv6(ip)) {
                windows[i] = ip + IPV6_WINDOW_START;
                *ipv6 |= hg_bit(i);
            } else if (room >= WINDOW_START + WINDOW_SIZE && hg_is_vlan(hg_be16(ip - 2))) {
                *tagged |= hg_bit(i);
                continue;
            } else {
                set &= ~hg_bit(i);
            }
            break;
        }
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

struct windows {
    __m512i pairs[LANES / 2];
};

STEP struct windows load_windows(const uint8_t *const starts[LANES])
{
    struct windows loaded;
    for (size_t pair = 0; pair < LANES / 2; pair++)
        loaded.pairs[pair] =
            _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)starts[2 * pair])),
                               _mm256_loadu_si256((const __m256i *)starts[2 * pair + 1]), 1);
    return loaded;
}

/* The offsets of the eight bytes from this one on. */
STEP __m512i word_at(char offset)
{
    return _mm512_add_epi8(BYTES(0, 1, 2, 3, 4, 5, 6, 7), _mm512_set1_epi8(offset));
}

struct two_words {
    words one, other;
};

/* Takes two words from each of eight windows. Each word is given as the offsets of its bytes. */
STEP struct two_words pick_words(struct windows loaded, __m512i one, __m512i other)
{
    __m512i low = pick(loaded.pairs, one, other), high = pick(loaded.pairs + 2, one, other);
    return (struct two_words){(words)_mm512_shuffle_i64x2(low, high, 0x44),
                              (words)_mm512_shuffle_i64x2(low, high, 0xee)};
}

STEP struct fields read_fields(const uint8_t *const windows[LANES])
{
    const __m512i transport =
        BYTES(AT_PORTS, AT_PORTS + 1, AT_PORTS + 2, AT_PORTS + 3, AT_PROTOCOL, AT_FLAGS, AT_TCP_SIZE);
    const __m512i checks = BYTES(AT_PORTS + 1, AT_PORTS, AT_PORTS + 3, AT_PORTS + 2, AT_LENGTH + 1, AT_LENGTH,
                                 AT_FRAGMENT + 1, AT_FRAGMENT);
    const struct windows loaded = load_windows(windows);
    const struct two_words picked = pick_words(loaded, word_at(AT_ADDRESSES), transport);
    return (struct fields){picked.one, picked.other,
                           (words)_mm512_mask_blend_epi64(0xf0, pick(loaded.pairs, checks, checks),
                                                          pick(loaded.pairs + 2, checks, checks))};
}

/* Takes b in the lanes of the mask, and a in the others. */
STEP words choose(__mmask8 mask, words a, words b)
{
    return (words)_mm512_mask_blend_epi64(mask, (__m512i)a, (__m512i)b);
}

/* What the IP headers say, in the same form for both versions. */
struct network {
    words ends, mirrored_ends; /* as hg_ends_of */
    words folded;              /* the exclusive or of the addresses' words */
    words protocols, widths;
    words addresses; /* pointers to them */
    words lengths;   /* of the packets, as if each had an IPv4 header; 0 for a fragment */
};

STEP struct network read_ipv4(const uint8_t *const windows[LANES], struct fields fields)
{
    __mmask8 whole = lanes_equal(fields.checks >> 48 & (HG_IPV4_MORE | HG_IPV4_OFFSET), 0);
    return (struct network){.ends = fields.addresses,
                            .mirrored_ends = fields.addresses << 32 | fields.addresses >> 32,
                            .folded = fields.addresses,
                            .protocols = fields.transport >> 32 & 0xff,
                            .widths = (words){0} + HG_IPV4,
                            .addresses = (words)_mm512_loadu_si512(windows) + AT_ADDRESSES,
                            .lengths = choose(whole, (words){0}, fields.checks >> 32 & UINT16_MAX)};
}

/* Reads the lanes of the mask again as IPv6. A second window holds all of its header but the last word. */
STEP struct network with_ipv6(struct network ipv4, __mmask8 lanes, const uint8_t *const windows[LANES],
                              struct fields fields, const struct hg_secret *secret)
{
    const words starts =
        choose(lanes, (words){0} + (uintptr_t)blank, (words)_mm512_loadu_si512(windows) - IPV6_WINDOW_START);
    const uint8_t *headers[LANES];
    _mm512_storeu_si512(headers, (__m512i)starts);
    const struct windows loaded = load_windows(headers);
    /* The length in host order, and then the protocol. */
    const struct two_words first = pick_words(loaded, BYTES(5, 4, 6), word_at(8));
    const struct two_words second = pick_words(loaded, word_at(16), word_at(24));
    const words from = fold(first.other ^ secret->words[2], second.one ^ secret->words[3]);
    const words to = fold(second.other ^ secret->words[2], fields.addresses ^ secret->words[3]);
    return (struct network){
        .ends = choose(lanes, ipv4.ends, from + 2 * to),
        .mirrored_ends = choose(lanes, ipv4.mirrored_ends, to + 2 * from),
        .folded = choose(lanes, ipv4.folded, first.other ^ second.one ^ second.other ^ fields.addresses),
        .protocols = choose(lanes, ipv4.protocols, first.one >> 16 & 0xff),
        .widths = choose(lanes, ipv4.widths, (words){0} + HG_IPV6),
        .addresses = choose(lanes, ipv4.addresses, starts + 8),
        .lengths = choose(lanes, ipv4.lengths, (first.one & UINT16_MAX) + HG_IPV4_SIZE)};
}

STEP void write_tuples(struct hg_tuple flows[LANES], struct network network, words transport, __mmask8 tcp)
{
    const uint64_t has_ports = (uint64_t) true << 56;
    words flags = choose(tcp, (words){0}, transport << 8 & UINT64_C(0xff) << 48);
    store_pairs(flows, network.addresses,
                (transport & UINT32_MAX) | network.protocols << 32 | network.widths << 40 | flags |
                    has_ports);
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
STEP void sign(struct hg_worker *worker, size_t first, __mmask8 lanes, words ends, words mirrored_ends,
               words transport, words protocols)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_secret *secret = &worker->conf.secret;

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

/*
 * Entries are fetched this many frames behind the signing. The memory then works while the vectors do, and no
 * fetch waits for its address.
 */
#define FETCH_LAG ((size_t)2 * LANES)

STEP void fetch_entries(const struct hg_burst *burst, size_t first, __mmask8 lanes)
{
    if (likely(lanes == UINT8_MAX)) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++)
            rte_prefetch0(burst->entries[first + lane]);
        return;
    }
    HG_FOR_EACH_FRAME (lane, lanes)
        rte_prefetch0(burst->entries[first + lane]);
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

/* Each byte of these is the mask of eight frames. */
struct findings {
    uint8_t tcp[LANES], udp[LANES], own[LANES], with_payload[LANES], with_control[LANES];
};

STEP void parse_lanes(struct hg_worker *worker, size_t first, const uint8_t *const windows[LANES],
                      __mmask8 ipv6, uint32_t ports[LANES], struct findings *found)
{
    const struct fields fields = read_fields(windows);
    struct network network = read_ipv4(windows, fields);
    if (ipv6)
        network = with_ipv6(network, ipv6, windows, fields, &worker->conf.secret);
    const __mmask8 tcp = lanes_equal(network.protocols, IPPROTO_TCP);
    const __mmask8 udp = lanes_equal(network.protocols, IPPROTO_UDP);
    found->tcp[first / LANES] = tcp & lanes_at_least(network.lengths, HG_IPV4_SIZE + HG_TCP_SIZE);
    found->udp[first / LANES] = udp & lanes_at_least(network.lengths, HG_IPV4_SIZE + HG_UDP_SIZE);
    found->with_control[first / LANES] = tcp & ~lanes_equal(fields.transport >> 40 & HG_TCP_CONTROL, 0);
    if (worker->snapshot->counts_payloads)
        found->with_payload[first / LANES] = lanes_with_payload(network.lengths, fields.transport, tcp);
    _mm256_storeu_si256((__m256i *)ports, _mm512_cvtepi64_epi32((__m512i)fields.checks));
    write_tuples(worker->burst.flows + first, network, fields.transport, tcp);
    if (worker->conf.flows.capacity)
        sign(worker, first, UINT8_MAX, network.ends, network.mirrored_ends, fields.transport,
             network.protocols);
    found->own[first / LANES] =
        worker->conf.steering ? find_owners(worker, first, network.folded) : UINT8_MAX;
}

HG_WIDE struct hg_wide_result hg_parse_wide(struct hg_worker *worker, uint64_t set)
{
    struct hg_burst *burst = &worker->burst;
    const uint8_t *windows[HG_BURST];
    uint32_t ports[HG_BURST] = {0};
    const uint64_t known = start_windows(burst->ipv4_headers, set, windows);
    uint64_t ipv6 = 0, maybe_tagged = known;
    const uint64_t examined =
        known | find_windows(burst->frames, set & ~known, windows, &ipv6, &maybe_tagged);
    const bool tracks = worker->conf.flows.capacity;
    struct findings found = {0};
    size_t first = 0;
    for (; first < HG_BURST && examined >> first; first += LANES) {
        parse_lanes(worker, first, windows + first, (__mmask8)(ipv6 >> first), ports + first, &found);
        if (tracks && first >= FETCH_LAG)
            fetch_entries(burst, first - FETCH_LAG, found.own[(first - FETCH_LAG) / LANES]);
    }
    for (size_t rest = first - RTE_MIN(first, FETCH_LAG); tracks && rest < first; rest += LANES)
        fetch_entries(burst, rest, found.own[rest / LANES]);
    uint64_t udp = hg_load64(found.udp);
    uint64_t plain =
        hg_load64(found.tcp) | (udp & ~find_tunnel_ports(&worker->snapshot->parser.tunnel_ports, ports, udp));
    burst->measured = worker->snapshot->counts_payloads ? plain : 0;
    burst->with_payload = hg_load64(found.with_payload);
    burst->untagged = plain & ~maybe_tagged;
    burst->with_control = hg_load64(found.with_control) & plain;
    return (struct hg_wide_result){examined, plain, plain & hg_load64(found.own)};
}

HG_WIDE void hg_sign_wide(struct hg_worker *worker, uint64_t set)
{
    const struct hg_tuple *flows = worker->burst.flows;
    const struct hg_secret secret = worker->conf.secret;
    uint64_t ends[HG_BURST], mirrored_ends[HG_BURST];
    HG_FOR_EACH_FRAME (i, set) {
        const struct hg_ends both = hg_ends_of(&secret, &flows[i]);
        ends[i] = both.word;
        mirrored_ends[i] = both.mirrored;
    }
    for (size_t first = 0; first < HG_BURST && set >> first; first += LANES) {
        __mmask8 lanes = (__mmask8)(set >> first);
        words rest = (words)_mm512_permutex2var_epi64(_mm512_loadu_si512(flows + first),
                                                      (__m512i)(words){1, 3, 5, 7, 9, 11, 13, 15},
                                                      _mm512_loadu_si512(flows + first + LANES / 2));
        words without_ports = (rest >> 56 ^ 1) << 8;
        sign(worker, first, lanes, (words)_mm512_maskz_loadu_epi64(lanes, ends + first),
             (words)_mm512_maskz_loadu_epi64(lanes, mirrored_ends + first), rest,
             (rest >> 32 & 0xff) | without_ports);
    }
    for (size_t first = 0; first < HG_BURST && set >> first; first += LANES)
        fetch_entries(&worker->burst, first, (__mmask8)(set >> first));
}

#else

void hg_sign_wide(struct hg_worker *worker __rte_unused, uint64_t set __rte_unused)
{
}

struct hg_wide_result hg_parse_wide(struct hg_worker *worker __rte_unused, uint64_t set __rte_unused)
{
    return (struct hg_wide_result){0};
}

#endif
