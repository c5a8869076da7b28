#include "support.h"

static uint64_t key_of(enum hg_key key, const char *text)
{
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    struct frame frame;
    frame_build(&frame, "%s", text);
    struct hg_packet packet = parse(&parser, frame.bytes, frame.length);
    return hg_key_hash(key, &packet.flow, packet.flow_macs, &parser.home);
}

/* Boxes of different versions must place alike. If this fails, mend the code and not the values. */
static void values_never_change(void **state)
{
    (void)state;
    static const struct {
        const char *frame;
        uint64_t values[HG_KEY_COUNT];
    } rows[] = {
        {"eth:1>2 ip:10.0.0.1>192.0.2.7 tcp:1000>80",
         {0x46623524af99011d, 0x26ae250dd0c221f6, 0xb6ec307669d28b41, 0x269012b9f826918f,
          0x7e727c43a12288fc}},
        {"eth:3>4 ip:2001:db8::7>fd00::1 udp:53>1000",
         {0x7b76ee5773ab0e49, 0x0ed43470814eccba, 0x36b2c02dd41fe418, 0x8bc019e477971ecb,
          0xa621ab5ea3f5526a}},
        {"eth:1>2 arp",
         {0xb6ec307669d28b41, 0xb6ec307669d28b41, 0xb6ec307669d28b41, 0xb6ec307669d28b41,
          0xb6ec307669d28b41}},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        for (enum hg_key key = 0; key < HG_KEY_COUNT; key++)
            assert_int_equal(key_of(key, rows[i].frame), rows[i].values[key]);
}

static void each_key_joins_what_it_names(void **state)
{
    (void)state;
    static const struct {
        const char *other, *joined; /* joined: the initials of the keys under which it goes with the first */
    } rows[] = {
        {"eth:1>2 ip:10.0.0.1>192.0.2.7 tcp:1000>80", "pfmhr"},
        {"eth:2>1 ip:192.0.2.7>10.0.0.1 tcp:80>1000", "pfmhr"},
        {"eth:1>2 ip:10.0.0.1>192.0.2.7 tcp:80>1000", "pmhr"},
        {"eth:1>2 ip:10.0.0.1>192.0.2.7 udp:1000>80", "pmhr"},
        {"eth:1>3 ip:192.0.2.8>10.0.0.1 tcp:80>1000", "h"},
        {"eth:1>3 ip:10.0.0.2>192.0.2.7 tcp:1000>80", "r"},
        {"eth:1>2 ip:10.0.0.1>10.0.0.2 tcp:1000>80", "m"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        for (enum hg_key key = 0; key < HG_KEY_COUNT; key++)
            assert_int_equal(key_of(key, rows[i].other) == key_of(key, rows[0].other),
                             strchr(rows[i].joined, hg_key_names[key][0]) != NULL);
    const char *inside = "eth ip:10.0.0.1>10.0.0.2", *outside = "eth ip:192.0.2.1>192.0.2.2";
    assert_int_equal(key_of(HG_KEY_HOME, inside), key_of(HG_KEY_PAIR, inside));
    assert_int_equal(key_of(HG_KEY_REMOTE, outside), key_of(HG_KEY_PAIR, outside));
}

/* All 32,640 pairs of addresses that differ in one byte; then every 6 bits of the hash must be even. */
static void assert_spread(unsigned width, unsigned byte)
{
    enum { PAIRS = 256 * 255 / 2, BINS = 64, FIVE_DEVIATIONS = 112 };
    unsigned bins[10][BINS] = {0};
    uint8_t addresses[2 * HG_IPV6] = {0};
    struct hg_tuple tuple = {.addresses = addresses, .width = (uint8_t)width};
    for (unsigned one = 0; one < 256; one++) {
        for (unsigned other = 0; other < one; other++) {
            addresses[byte] = (uint8_t)one;
            addresses[width + byte] = (uint8_t)other;
            uint64_t hash = hg_key_hash(HG_KEY_PAIR, &tuple, NULL, NULL);
            for (unsigned part = 0; part < COUNT(bins); part++)
                bins[part][(hash >> (part * 58 / 9)) % BINS]++;
        }
    }
    for (unsigned part = 0; part < COUNT(bins); part++)
        for (unsigned bin = 0; bin < BINS; bin++)
            assert_in_range(bins[part][bin], PAIRS / BINS - FIVE_DEVIATIONS, PAIRS / BINS + FIVE_DEVIATIONS);
}

static void neighbours_spread(void **state)
{
    (void)state;
    static const unsigned widths[] = {HG_IPV4, HG_MAC, HG_IPV6};
    for (size_t i = 0; i < COUNT(widths); i++)
        for (unsigned byte = 0; byte < widths[i]; byte++)
            assert_spread(widths[i], byte);
}

static void home_agrees_with_its_prefixes(void **state)
{
    (void)state;
    static const char *const networks[] = {"172.16.0.0/12", "192.0.2.7",           "0.0.0.0/0",
                                           "fc00::/7",      "2001:db8::8000:0/97", "2001:db8::1"};
    for (size_t i = 0; i < COUNT(networks); i++) {
        struct hg_home home = {0};
        add_home(&home, networks[i]);
        const struct hg_prefix *prefix = home.prefixes;
        for (unsigned bit = 0; bit < 8U * prefix->width; bit++) {
            struct hg_prefix host = *prefix;
            host.bytes[bit / 8] ^= 0x80 >> bit % 8;
            assert_int_equal(hg_home_holds(&home, host.bytes, host.width), bit >= prefix->length);
            assert_false(hg_home_holds(&home, host.bytes, HG_IPV4 + HG_IPV6 - host.width));
        }
        while (home.count < HG_MAX_HOME_PREFIXES)
            assert_true(hg_home_add(&home, prefix));
        assert_false(hg_home_add(&home, prefix));
    }
}

static void home_holds_each_of_many_prefixes_and_nothing_else(void **state)
{
    (void)state;
    struct hg_home home = {0};
    for (unsigned added = 1; added <= HG_MAX_HOME_PREFIXES; added++) {
        assert_true(hg_home_add(&home, &(struct hg_prefix){HG_IPV4, 16, {10, (uint8_t)added}}));
        for (unsigned network = 0; network <= UINT8_MAX; network++)
            assert_int_equal(hg_home_holds(&home, (const uint8_t[]){10, (uint8_t)network, 0, 1}, HG_IPV4),
                             network >= 1 && network <= added);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_never_change),
        cmocka_unit_test(each_key_joins_what_it_names),
        cmocka_unit_test(neighbours_spread),
        cmocka_unit_test(home_agrees_with_its_prefixes),
        cmocka_unit_test(home_holds_each_of_many_prefixes_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
