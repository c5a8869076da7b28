/* Properties that hold for random stacks of wrappers. */
#include "support.h"

#include "packet/trim.h"

enum { DEPTH = 6, TALK_SIZE = 160 };

/* The text of one packet of a random connection, for each direction. */
static void random_talk(uint64_t *seed, char talk[2][TALK_SIZE])
{
    static const char *const transports[] = {"tcp", "udp", "sctp", "ah tcp"};
    bool six = random_below(seed, 2);
    const char *transport = transports[random_below(seed, COUNT(transports))];
    char hosts[2][32];
    unsigned ports[2];
    for (size_t end = 0; end < 2; end++) {
        unsigned high = random_below(seed, 256), low = random_below(seed, 256);
        snprintf(hosts[end], sizeof hosts[end], six ? "%s::%x:%x" : "%s.%u.%u",
                 six ? (end ? "2001:db8" : "fd00") : (end ? "100.64" : "10.1"), high, low);
        ports[end] = random_below(seed, 65536);
    }
    for (size_t way = 0; way < 2; way++)
        snprintf(talk[way], TALK_SIZE, "ip:%s>%s %s:%u>%u,0x18 data:%u", hosts[way], hosts[!way], transport,
                 ports[way], ports[!way], random_below(seed, 24));
}

static uint64_t key_of(const struct hg_parser *parser, enum hg_key key, const struct frame *frame)
{
    struct hg_packet packet = parse(parser, frame->bytes, frame->length);
    return hg_key_hash(key, &packet.flow, packet.flow_macs, &parser->home);
}

static void wrappers_never_change_the_key(void **state)
{
    (void)state;
    static const enum hg_key keys[] = {HG_KEY_PAIR, HG_KEY_FLOW, HG_KEY_HOME, HG_KEY_REMOTE};
    static const char *const ends[] = {"", "trailer:000000000000", "trailer:45000014"};
    static const char *const errors[] = {"", "", "ip:10.7.0.1>10.7.0.2 icmp:3", "ip:fd00::7>fd00::8 icmp6:2"};
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    uint64_t seed = 1;
    for (unsigned round = 0; round < 4000; round++) {
        char talk[2][TALK_SIZE], wrappers[FRAME_TEXT_SIZE];
        struct frame bare, wrapped;
        random_talk(&seed, talk);
        frame_build(&bare, "eth %s", talk[0]);
        for (size_t way = 0; way < 2; way++) {
            frame_random_wrappers(wrappers, random_next(&seed), DEPTH, round % 2);
            const char *end = ends[random_below(&seed, COUNT(ends))];
            const char *error = errors[random_below(&seed, COUNT(errors))];
            frame_build(&wrapped, "%s %s %s %s", end, wrappers, error, talk[way]);
            for (size_t i = 0; i < COUNT(keys); i++)
                if (key_of(&parser, keys[i], &wrapped) != key_of(&parser, keys[i], &bare))
                    fail_msg("key %s: %s %s %s %s", hg_key_names[keys[i]], end, wrappers, error, talk[way]);
        }
    }
}

static void a_tunnels_port_alone_makes_no_tunnel(void **state)
{
    (void)state;
    static const struct {
        unsigned port;
        const char *start;
    } tunnels[] = {{4789, "0800000000010000"},
                   {6081, "00006558"},
                   {6081, "00000800"},
                   {2152, "30ff0020"},
                   {2152, "34ff"},
                   {8472, "0800000000010000"},
                   {4790, "0c000003"},
                   {4790, "0c000001"},
                   {4754, "00006558"},
                   {4754, "00000800"},
                   {6635, "00000100"},
                   {37008, "0100000101"},
                   {5247, "0010020000000000"},
                   {5247, "0010028000010008"},
                   {1701, "000200010001ff030021"},
                   {3544, "60000000"}};
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    uint64_t seed = 2;
    for (unsigned round = 0; round < 20000; round++) {
        unsigned kind = round % COUNT(tunnels), ports[] = {tunnels[kind].port, 53};
        unsigned way = random_below(&seed, 2), size = 1 + random_below(&seed, 120);
        struct frame frame;
        frame_build(&frame, "eth ip:10.0.0.1>10.0.0.2 udp:%u>%u hex:%s data:%u", ports[way], ports[!way],
                    tunnels[kind].start, size);
        /* Without a zero byte, no length fits: what has a fitting IP header as well is a tunnel. */
        for (uint32_t i = frame.length - size; i < frame.length; i++)
            frame.bytes[i] = (uint8_t)(1 + random_below(&seed, 255));
        struct hg_packet packet = parse(&parser, frame.bytes, frame.length);
        assert_int_equal(packet.traits, HG_PAYLOAD);
        assert_int_equal(packet.fragment_count, 0);
    }
}

/* A DNS id can be anything, and the counts behind it read as lengths that fit. */
static void dns_with_any_id_stays_whole_on_every_tunnels_port(void **state)
{
    (void)state;
    static const char *const messages[] = {
        /* With its id, the first is 41 bytes long. */
        "0100 0001 0000 0000 0000 0b6162636465666768696a6b 07 6578616d706c65 03636f6d 00 0001 0001",
        "0120 0001 0000 0000 0001 076578616d706c65 03636f6d 00 0001 0001 00 0029 1000 00000000 0000",
        "8180 0001 0001 0000 0000 076578616d706c65 03636f6d 00 0001 0001 c00c 0001 0001 00000e10 0004 "
        "45000014",
        "8300 0001 0000 0000 0000 076578616d706c65 03636f6d 00 0001 0001 0000000000000000000000000000",
    };
    enum { DNS_AT = HG_ETHERNET_SIZE + HG_IPV4_SIZE + HG_UDP_SIZE };
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    for (unsigned i = 0; i < parser.tunnel_ports.count * COUNT(messages); i++) {
        unsigned message = i % COUNT(messages),
                 ports[] = {parser.tunnel_ports.all[i / COUNT(messages)].port, 53};
        bool is_answer = messages[message][0] == '8';
        char digits[256];
        size_t used = 0;
        for (const char *digit = messages[message]; *digit; digit++)
            if (*digit != ' ')
                digits[used++] = *digit;
        struct frame frame;
        frame_build(&frame, "eth ip:10.0.0.1>10.0.0.2 udp:%u>%u hex:0000%.*s", ports[is_answer],
                    ports[!is_answer], (int)used, digits);
        for (unsigned id = 0; id <= UINT16_MAX; id++) {
            hg_put_be16(frame.bytes + DNS_AT, (uint16_t)id);
            struct hg_packet packet = parse(&parser, frame.bytes, frame.length);
            if (packet.traits != HG_PAYLOAD || packet.fragment_count)
                fail_msg("message %u with id %#x on port %u", message, id, ports[0]);
        }
    }
}

static void decap_leaves_the_innermost_packet_in_no_tunnel(void **state)
{
    (void)state;
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    add_home(&parser.home, "2001::/32");
    uint64_t seed = 5;
    for (unsigned round = 0; round < 4000; round++) {
        char talk[2][TALK_SIZE], wrappers[FRAME_TEXT_SIZE];
        struct frame bare, wrapped;
        random_talk(&seed, talk);
        frame_random_wrappers(wrappers, random_next(&seed), DEPTH, true);
        frame_build(&bare, "%s", talk[0]);
        frame_build(&wrapped, "%s %s", wrappers, talk[0]);
        struct hg_packet packet = parse(&parser, wrapped.bytes, wrapped.length);
        struct hg_trimmed left = hg_trim_frame(&(struct hg_trim){.decap = true}, HG_LINK_ETHERNET,
                                               wrapped.bytes, wrapped.length, &packet);
        const uint8_t *frame = wrapped.bytes + left.start;
        packet = parse(&parser, frame, left.length);
        if ((packet.traits & HG_TUNNELLED) || packet.trusted_end - packet.trusted_start != bare.length ||
            memcmp(frame + packet.trusted_start, bare.bytes, bare.length) != 0)
            fail_msg("%s %s", wrappers, talk[0]);
    }
}

static void assert_within(const uint8_t *part, size_t size, const uint8_t *bytes, uint32_t length)
{
    assert_true(part >= bytes && part + size <= bytes + length);
}

static void assert_sound(const struct hg_packet *packet, const uint8_t *bytes, uint32_t length)
{
    assert_within(packet->flow.addresses, (size_t)2 * packet->flow.width, bytes, length);
    assert_within(packet->trusted.addresses, (size_t)2 * packet->trusted.width, bytes, length);
    if (packet->flow_macs)
        assert_within(packet->flow_macs, HG_ETHERNET_SIZE, bytes, length);
    if (packet->trusted_macs)
        assert_within(packet->trusted_macs, HG_ETHERNET_SIZE, bytes, length);
    assert_true(packet->trusted_start <= packet->trusted_end && packet->trusted_end <= length);
    assert_true(packet->carried_start <= packet->carried_end && packet->carried_end <= length);
    assert_true(packet->vlan_count <= HG_MAX_TAGS && packet->type_count <= HG_MAX_TAGS);
    assert_true(packet->fragment_count <= HG_MAX_FRAGMENT_LEVELS);
    for (unsigned i = 1; i < packet->fragment_count; i++)
        assert_int_equal(packet->fragments[i - 1].offset, 0);
}

#define SAME(field) assert_memory_equal(&packet->field, &other.field, sizeof other.field)

static void assert_as_thorough(const struct hg_parser *parser, const struct hg_packet *packet,
                               const uint8_t *bytes, uint32_t length)
{
    struct hg_packet other;
    hg_parse_thoroughly(parser, parser->link, bytes, length, &other);
    SAME(flow);
    SAME(trusted);
    SAME(traits);
    SAME(flow_macs);
    SAME(trusted_macs);
    SAME(trusted_start);
    SAME(trusted_end);
    SAME(carried_start);
    SAME(carried_end);
    SAME(vlan_count);
    SAME(type_count);
    SAME(fragment_count);
    SAME(wrapper_levels);
    assert_memory_equal(packet->vlans, other.vlans, other.vlan_count * sizeof *other.vlans);
    assert_memory_equal(packet->types, other.types, other.type_count * sizeof *other.types);
}

/* In a buffer of its exact size, where ASan sees one byte too many. Returns whether the frame is plain. */
static bool examine(const struct hg_parser *parser, const struct frame *frame, uint32_t length)
{
    uint8_t *block = hg_need(malloc(length + 1)), *bytes = block + 1;
    memcpy(bytes, frame->bytes, length);
    struct hg_packet packet = parse(parser, bytes, length);
    assert_sound(&packet, bytes, length);
    assert_as_thorough(parser, &packet, bytes, length);

    struct hg_tuple tuple;
    bool plain = parser->link == HG_LINK_ETHERNET && hg_parse_plain(parser, bytes, length, &tuple);
    if (plain) {
        assert_memory_equal(&tuple, &packet.flow, sizeof tuple);
        assert_memory_equal(&tuple, &packet.trusted, sizeof tuple);
        assert_int_equal((packet.traits & ~HG_PAYLOAD) | packet.fragment_count, 0);
    }
    struct hg_trim trim = {.strip_vlan = true, .decap = true};
    struct hg_trimmed left = hg_trim_frame(&trim, parser->link, bytes, length, &packet);
    assert_within(bytes + left.start, left.length, bytes, length);
    free(block);
    return plain;
}

static void random_frame(uint64_t *seed, unsigned depth, struct frame *frame)
{
    char talk[2][TALK_SIZE], wrappers[FRAME_TEXT_SIZE];
    random_talk(seed, talk);
    bool own = random_below(seed, 2);
    frame_random_wrappers(wrappers, random_next(seed), depth, own);
    frame_build(frame, "%s %s", wrappers, talk[0]);
}

static void every_truncation_is_read_within_bounds(void **state)
{
    (void)state;
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    uint64_t seed = 3;
    for (unsigned round = 0; round < 2400; round++) {
        struct frame frame;
        random_frame(&seed, round % 2 ? DEPTH : 1, &frame);
        for (uint32_t length = 0; length <= frame.length; length++)
            examine(&parser, &frame, length);
    }
}

static void damaged_frames_are_read_within_bounds_and_alike_by_every_path(void **state)
{
    (void)state;
    static const uint8_t telling[] = {0, 1, 4, 6, 8, 17, 0x20, 41, 44, 0x45, 47, 0x60, 0x81, 0xff};
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    uint64_t seed = 4;
    unsigned plain = 0;
    for (unsigned round = 0; round < 6000; round++) {
        struct frame frame;
        random_frame(&seed, round % 4 == 3 ? DEPTH : round % 2, &frame);
        parser.link =
            round % 8 == 7 ? (enum hg_link)(1 + random_below(&seed, HG_LINK_COUNT - 1)) : HG_LINK_ETHERNET;
        for (unsigned damage = 0; damage < 40; damage++) {
            uint8_t value = telling[random_below(&seed, COUNT(telling))];
            frame.bytes[random_below(&seed, frame.length)] = damage % 4 ? value : (uint8_t)random_next(&seed);
            plain += examine(&parser, &frame, frame.length);
            plain += examine(&parser, &frame, random_below(&seed, frame.length));
        }
    }
    assert_true(plain > 1000);
}

static void ordinary_frames_are_plain(void **state)
{
    (void)state;
    static const char *const tags[] = {"", "vlan:0", "qinq:1 vlan:2"};
    static const char *const packets[] = {"ip:10.0.0.1>10.0.0.2 tcp:1>2,2",
                                          "ip:10.0.0.1>10.0.0.2 udp:1>2 data:6",
                                          "ip:fd00::1>fd00::2 tcp:1>2,2", "ip:fd00::1>fd00::2 udp:1>2"};
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    for (size_t i = 0; i < COUNT(tags) * COUNT(packets); i++) {
        struct frame frame;
        frame_build(&frame, "eth %s %s", tags[i % COUNT(tags)], packets[i / COUNT(tags)]);
        assert_true(examine(&parser, &frame, frame.length));
    }
}

static void endless_nesting_ends(void **state)
{
    (void)state;
    static const char *const layers[] = {"vlan:1 ", "ip:10.0.0.1>10.0.0.2 frag:0+ ", "mpls cw eth ",
                                         "ip:10.0.0.1>10.0.0.2 icmp:3 ", "ip:10.0.0.1>10.0.0.2 gre "};
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    for (size_t i = 0; i < COUNT(layers); i++) {
        char text[FRAME_TEXT_SIZE] = "";
        for (size_t size = strlen(layers[i]), at = 0; at < 60 * size; at += size)
            memcpy(text + at, layers[i], size);
        struct frame frame;
        frame_build(&frame, "eth %s ip:10.0.0.1>10.0.0.2 udp:1>2 data:9", text);
        examine(&parser, &frame, frame.length);
        assert_int_equal(parse(&parser, frame.bytes, frame.length).flow.width, HG_IPV4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrappers_never_change_the_key),
        cmocka_unit_test(a_tunnels_port_alone_makes_no_tunnel),
        cmocka_unit_test(dns_with_any_id_stays_whole_on_every_tunnels_port),
        cmocka_unit_test(decap_leaves_the_innermost_packet_in_no_tunnel),
        cmocka_unit_test(every_truncation_is_read_within_bounds),
        cmocka_unit_test(damaged_frames_are_read_within_bounds_and_alike_by_every_path),
        cmocka_unit_test(ordinary_frames_are_plain),
        cmocka_unit_test(endless_nesting_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
