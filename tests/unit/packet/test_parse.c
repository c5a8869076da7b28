/* Fixture rows: a frame, and all that the parser should say of it. */
#include "support.h"

#include <arpa/inet.h>

#define A "ip:10.0.0.1>10.0.0.2"
#define A6 "ip:fd00::1>fd00::2"
#define OWN "ip:10.9.0.1>10.9.0.2"
#define OUTSIDER "ip:192.0.2.1>10.9.0.2"
#define VXLAN " udp:50000>4789 vxlan "
#define WEB A " tcp:1000>80"

#define SEEN_A "10.0.0.1>10.0.0.2"
#define SEEN_WEB SEEN_A " 6 1000>80"
#define SEEN_OWN "10.9.0.1>10.9.0.2"
#define SEEN_OUTSIDER "192.0.2.1>10.9.0.2"
#define SEEN_MACS "02:00:00:00:00:02>02:00:00:00:00:01 0"

struct row {
    const char *frame, *expected;
};

static void describe_tuple(FILE *out, const struct hg_tuple *tuple)
{
    for (size_t end = 0; tuple->width && end < 2; end++) {
        char text[HG_PREFIX_TEXT_SIZE];
        struct hg_prefix address = hg_prefix_of(tuple->addresses + end * tuple->width, tuple->width);
        fprintf(out, "%s%c", hg_prefix_format(&address, text), end ? ' ' : '>');
    }
    fprintf(out, "%u", tuple->protocol);
    if (tuple->has_ports || tuple->ports)
        fprintf(out, " %u>%u", ntohl(tuple->ports) >> 16, ntohl(tuple->ports) & 0xffff);
    if (tuple->tcp_flags)
        fprintf(out, " flags %x", tuple->tcp_flags);
}

static void describe_flow(FILE *out, const struct hg_packet *packet)
{
    static const char *const traits[] = {"looped", "foreign", "error", "payload", "tunnelled"};
    describe_tuple(out, &packet->flow);
    for (unsigned bit = 0; bit < COUNT(traits); bit++)
        if (packet->traits >> bit & 1)
            fprintf(out, " %s", traits[bit]);
    if (memcmp(&packet->flow, &packet->trusted, sizeof packet->flow) != 0) {
        fputs(", trusted ", out);
        describe_tuple(out, &packet->trusted);
    }
    for (const struct hg_fragment *f = packet->fragments; f < packet->fragments + packet->fragment_count; f++)
        fprintf(out, ", piece %u of %u/%u: %u at %u%s", f->id, f->addresses[f->width - 1], f->protocol,
                f->length, f->offset, f->more ? "+" : "");
}

/* An Ethernet header is named by the last byte of its source. */
static void describe_frame(FILE *out, const struct hg_packet *packet)
{
    fprintf(out, "macs %d %d, trusted %u-%u, carried %u-%u, vlans",
            packet->flow_macs ? packet->flow_macs[11] : -1,
            packet->trusted_macs ? packet->trusted_macs[11] : -1, packet->trusted_start, packet->trusted_end,
            packet->carried_start, packet->carried_end);
    for (unsigned i = 0; i < packet->vlan_count; i++)
        fprintf(out, " %u", packet->vlans[i]);
    fputs(", types", out);
    for (unsigned i = 0; i < packet->type_count; i++)
        fprintf(out, " %x", packet->types[i]);
}

static void check(struct hg_parser parser, void (*describe)(FILE *, const struct hg_packet *),
                  const struct row *rows)
{
    for (const struct row *row = rows; row->frame; row++) {
        struct frame frame;
        frame_build(&frame, "%s", row->frame);
        struct hg_packet packet = parse(&parser, frame.bytes, frame.length);
        char found[512];
        FILE *out = fmemopen(found, sizeof found, "w");
        describe(out, &packet);
        fclose(out);
        if (strcmp(found, row->expected) != 0)
            fail_msg("%s\n   gave %s\n    not %s", row->frame, found, row->expected);
    }
}

#define ROWS(...) ((const struct row[]){__VA_ARGS__, {0}})
#define CHECK_FLOWS(...) check(site_parser(HG_LINK_ETHERNET), describe_flow, ROWS(__VA_ARGS__))

static void transports(void **state)
{
    (void)state;
    CHECK_FLOWS({"eth " WEB ",0x12", SEEN_WEB " flags 12"}, {"eth " WEB " data:1", SEEN_WEB " payload"},
                {"eth " A " set:12=60 tcp:1000>80 data:4", SEEN_WEB},
                {"eth " A " options udp:53>54 data:9", SEEN_A " 17 53>54 payload"},
                {"eth " A " sctp:1>2", SEEN_A " 132 1>2"}, {"eth " A " udplite:1>2", SEEN_A " 136 1>2"},
                {"eth " A " icmp:8 " OWN, SEEN_A " 1 payload"},
                {"eth " A " proto:50 data:20", SEEN_A " 50 payload"}, {"eth " A " ah tcp:1000>80", SEEN_WEB},
                {"eth " A " hop tcp:1000>80", SEEN_A " 0 payload"},
                {"eth " A6 " hop route dest ah udp:1>2", "fd00::1>fd00::2 17 1>2"});
}

static void lengths(void **state)
{
    (void)state;
    CHECK_FLOWS(
        {"trailer:0102030405060708 eth " A " proto:6", SEEN_A " 6"},
        {"trailer:ffffffffffffffffffff eth " A " cut:8 tcp:1000>80", SEEN_WEB},
        {"trailer:010203040506 eth " A6 " proto:17", "fd00::1>fd00::2 17"},
        {"trailer:010203040506 eth " WEB, SEEN_WEB}, {"cut:54 eth " WEB " data:900", SEEN_WEB " payload"},
        {"eth set:2=0000 " WEB " data:3000", SEEN_WEB " payload"},
        {"eth set:4=0000 " A6 " tcp:1>2 data:3000", "fd00::1>fd00::2 6 1>2 payload"},
        {"eth set:2=0000 " OWN VXLAN "eth " WEB, SEEN_WEB " tunnelled"}, {"eth set:2=0008 " WEB, SEEN_A " 6"},
        {"cut:37 eth " WEB, SEEN_A " 6"}, {"cut:33 eth:1>2 " WEB, SEEN_MACS},
        {"eth:1>2 set:0=44 " WEB, SEEN_MACS}, {"cut:13 eth", "0"});
}

static void fragments(void **state)
{
    (void)state;
    CHECK_FLOWS(
        {"eth " A " frag:0+ cut:16 udp:1>2 data:99", SEEN_A " 17 1>2 payload, piece 7 of 1/17: 16 at 0+"},
        {"trailer:0000 eth " A " options frag:16 udp:1>2", SEEN_A " 17 payload, piece 7 of 1/17: 8 at 16"},
        {"eth " A6 " frag:0+,70000 dest udp:1>2",
         "fd00::1>fd00::2 17 1>2 payload, piece 70000 of 1/0: 24 at 0+"},
        {"eth " A6 " frag:1232 udp:1>2", "fd00::1>fd00::2 17 payload, piece 7 of 1/0: 8 at 1232"},
        {"eth " A6 " frag:0 udp:1>2", "fd00::1>fd00::2 17 1>2"},
        {"eth " OWN " frag:0+,1 cut:80" VXLAN "eth " A " frag:0+,2 udp:1>2 data:992",
         SEEN_A " 17 1>2 payload tunnelled, piece 1 of 1/17: 80 at 0+, piece 2 of 1/17: 1000 at 0+"},
        {"eth " OWN " frag:8+ " WEB, SEEN_OWN " 4 payload, piece 7 of 1/4: 40 at 8+"});
}

static void errors(void **state)
{
    (void)state;
#define BY_ROUTER ", trusted " SEEN_OWN " 1"
    CHECK_FLOWS({"eth " OWN " icmp:3 cut:28 " WEB " data:99", SEEN_WEB " error" BY_ROUTER},
                {"eth " OWN " icmp:11 " WEB ",0x04 data:9", SEEN_WEB " error" BY_ROUTER},
                {"eth " OWN " icmp:11 " A " icmp:8", SEEN_A " 1 error" BY_ROUTER},
                {"eth " OWN " icmp:11 " A " frag:0+ udp:1>2", SEEN_A " 17 1>2 error" BY_ROUTER},
                {"eth " OWN " icmp:3 cut:19 " WEB, SEEN_OWN " 1 error"},
                {"eth " OWN " icmp:3 cut:28 " A VXLAN "eth " WEB, SEEN_A " 17 50000>4789 error" BY_ROUTER},
                {"eth " OWN " icmp:3 cut:90 " OWN VXLAN "eth " WEB " data:999",
                 SEEN_WEB " error tunnelled" BY_ROUTER},
                {"eth " A " gre " OWN " icmp:3 " WEB, SEEN_WEB " error tunnelled" BY_ROUTER},
                {"eth " OUTSIDER " gre " OWN " icmp:3 " WEB,
                 SEEN_WEB " foreign error tunnelled, trusted " SEEN_OUTSIDER " 47"},
                {"eth " A6 " icmp6:2 ip:fd00::2>fd00::3 hop udp:1>2",
                 "fd00::2>fd00::3 17 1>2 error, trusted fd00::1>fd00::2 58"});
}

static void trust(void **state)
{
    (void)state;
    CHECK_FLOWS(
        {"eth " OWN VXLAN "eth " WEB, SEEN_WEB " tunnelled"},
        {"eth " OWN VXLAN "eth:1>2 arp", SEEN_MACS " tunnelled"},
        {"eth " OUTSIDER VXLAN "eth " WEB,
         SEEN_WEB " foreign tunnelled, trusted " SEEN_OUTSIDER " 17 50000>4789"},
        {"eth " OWN " " OUTSIDER " " OWN " " WEB, SEEN_WEB " foreign tunnelled, trusted " SEEN_OUTSIDER " 4"},
        {"eth:1>2 type:0xf1f0 eth " WEB, SEEN_MACS " looped"},
        {"eth " OWN " erspan2 eth:1>2 vlan:3 type:0xf1f1 data:9", SEEN_MACS " looped tunnelled"},
        {"eth " OUTSIDER " erspan2 eth:1>2 type:0xf1f0 data:9",
         SEEN_MACS " foreign tunnelled, trusted " SEEN_OUTSIDER " 47"},
        {"eth " OWN " icmp:3 " OWN " gre eth:1>2 type:0xf1f0 data:9",
         SEEN_MACS " error tunnelled" BY_ROUTER});
}

static void tunnels_prove_themselves(void **state)
{
    (void)state;
#define STAYS(ports, layers) {"eth " A " udp:" ports " " layers, SEEN_A " 17 " ports " payload"}
    CHECK_FLOWS(STAYS("4789>53", "hex:0800000000010000 data:40"), /* a DNS query that reads as VXLAN */
                STAYS("53>4789", "vxlan data:40"), STAYS("50000>4789", "vxlan eth type:0x0800 data:40"),
                STAYS("50000>4789", "set:0=00 vxlan eth " WEB), STAYS("4789>50000", "vxlan eth cut:30 " WEB),
                STAYS("6081>53", "hex:0000655800000000 data:40"),
                STAYS("50000>6081", "set:0=42 geneve eth " WEB), STAYS("2152>2152", "set:1=01 gtp " WEB),
                STAYS("2152>2152", "set:2=0099 gtp " WEB), STAYS("2152>2152", "gtp cut:30 " WEB),
                STAYS("2152>2152", "set:12=00 gtp:1 " WEB),
                {"eth " A " set:4=0008" VXLAN "eth " WEB, SEEN_A " 17 50000>4789 payload"},
                {"eth " A " tcp:50000>4789 vxlan eth " WEB, SEEN_A " 6 50000>4789 payload"},
                {"eth " OWN " gre type:0x0800 data:40", SEEN_OWN " 47 payload"},
                {"eth " OWN " udp:4789>50000 vxlan eth " WEB, SEEN_WEB " tunnelled"},
                {"eth " OWN " udp:7>4789 set:0=88000123 vxlan eth " WEB, SEEN_WEB " tunnelled"},
                {"eth " OWN VXLAN "cut:60 eth " WEB " data:999", SEEN_WEB " payload tunnelled"},
                {"cut:82 eth " OWN " udp:2152>2152 gtp " WEB " data:999", SEEN_WEB " payload tunnelled"});
}

static void labels(void **state)
{
    (void)state;
    CHECK_FLOWS({"eth mpls set:0=4c0000280000 eth " WEB, SEEN_WEB},
                {"eth mpls set:0=60000000000e eth " WEB, SEEN_WEB},
                {"eth mpls set:0=000000000000 eth " WEB, SEEN_WEB},
                {"eth mpls cw set:8=080045 eth " WEB, SEEN_WEB},
                {"trailer:0000 eth mpls ip:8.0.69.0>0.20.0.1 tcp:1>2", "8.0.69.0>0.20.0.1 6 1>2"},
                {"cut:70 eth mpls " A6 " udp:1>2 data:999", "fd00::1>fd00::2 17 1>2 payload"},
                {"eth mpls set:0=6c eth:1>2 arp", "6c:00:00:00:00:02>02:00:00:00:00:01 0"},
                {"eth mpls cw eth:1>2 type:0x88cc data:40", SEEN_MACS}, {"eth:1>2 mpls data:60", SEEN_MACS});
}

static void what_rules_and_trimming_see(void **state)
{
    (void)state;
    check(site_parser(HG_LINK_ETHERNET), describe_frame,
          ROWS({"trailer:0000 eth:1>2 qinq:5 vlan:0 vlan:7 " WEB,
                "macs 1 1, trusted 26-66, carried 0-0, vlans 5 0 7, types 88a8 8100 800"},
               {"eth:1>2 vlan:5 arp", "macs 1 1, trusted 18-46, carried 0-0, vlans 5, types 8100 806"},
               {"eth:1>2 mpls " OWN " " A6,
                "macs 1 1, trusted 38-78, carried 38-78, vlans, types 8847 800 86dd"},
               {"trailer:00 eth:1>2 vlan:5 " OWN VXLAN "eth:3>4 qinq:6 " WEB,
                "macs 3 3, trusted 72-112, carried 54-112, vlans 5 6, types 88a8 800"},
               {"eth:1>2 vlan:5 " OUTSIDER VXLAN "eth:3>4 qinq:6 " OWN " gre eth:5>6 " WEB,
                "macs 5 1, trusted 18-150, carried 0-0, vlans 5, types 8100 800"},
               {"eth:1>2 " OWN " frag:0+ gre eth:3>4 " WEB,
                "macs 3 3, trusted 52-92, carried 0-0, vlans, types 800"},
               {"eth:1>2 " OWN " icmp:3 " OWN " gre eth:3>4 vlan:6 " WEB,
                "macs 1 1, trusted 14-124, carried 0-0, vlans, types 800"}));
}

static void outer_headers_only(void **state)
{
    (void)state;
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    parser.inner = false;
    check(parser, describe_flow,
          ROWS({"eth " OWN VXLAN "eth " WEB, SEEN_OWN " 17 50000>4789 payload"},
               {"eth " OUTSIDER " " WEB, SEEN_OUTSIDER " 4 payload"},
               {"eth vlan:1 mpls cw eth pppoe " WEB, SEEN_WEB},
               {"eth " OWN " icmp:3 " A " gre " WEB, SEEN_A " 47 error" BY_ROUTER}));
}

static void what_is_encrypted_or_no_data_is_not_looked_into(void **state)
{
    (void)state;
    CHECK_FLOWS({"eth:1>2 macsec:0x2c " WEB, SEEN_MACS},
                {"eth " OWN " aruba:0x8200 set:1=41 wlan:1 " WEB, SEEN_OWN " 47 payload"},
                STAYS("5264>5247", "set:0=01 capwap eth " WEB),
                STAYS("5264>5247", "capwap set:0=80 wlan:0 " WEB), STAYS("1701>1701", "l2tp:0xc800 ppp " WEB),
                STAYS("50000>37008", "set:1=04 tzsp eth " WEB), STAYS("40000>3544", A6 " udp:1>2"),
                STAYS("50000>6635", "mpls trailer:00 " WEB));
}

static void variants_of_headers(void **state)
{
    (void)state;
    CHECK_FLOWS(
        {"eth " OWN " gre type:0x8909 hex:0800010100010011 " WEB, SEEN_WEB " tunnelled"},
        {"eth " OWN " udp:50000>4790 hex:0c00008100002a000001000112345678 " WEB, SEEN_WEB " tunnelled"},
        {"eth " OWN " udp:50000>37008 tzsp eth:1>2 type:0x88cc data:40", SEEN_MACS " tunnelled"},
        {"eth " OWN " udp:5264>5247 set:3=800009 capwap cut:64 eth " WEB " data:99",
         SEEN_WEB " payload tunnelled, piece 15663113 of 1/17: 64 at 0+"},
        {"eth " OWN " udp:5264>5247 set:3=c000090040 capwap data:89",
         SEEN_OWN " 17 5264>5247 payload, piece 15663113 of 1/17: 89 at 64"});
}

static void other_links(void **state)
{
    (void)state;
    check(site_parser(HG_LINK_SERIAL), describe_flow,
          ROWS({"ppp " WEB, SEEN_WEB}, {"hex:21 " WEB, SEEN_WEB}, {"hdlc mpls " WEB, SEEN_WEB}));
    check(site_parser(HG_LINK_NFLOG), describe_flow,
          ROWS({"nflog " WEB, SEEN_WEB}, {"hex:020000640005000a00000000002c0009 " WEB, SEEN_WEB}));
    check(site_parser(HG_LINK_PPI), describe_flow,
          ROWS({"ppi:1 eth " WEB, SEEN_WEB}, {"ppi:105 wlan:1 " WEB, SEEN_WEB}));
    check(site_parser(HG_LINK_RADIOTAP), describe_flow,
          ROWS({"radiotap wlan:2 " WEB, SEEN_WEB}, {"radiotap set:0=80 wlan:0 " WEB, "0"}));
    check(site_parser(HG_LINK_COOKED), describe_flow, ROWS({"sll vlan:1 " WEB, SEEN_WEB}, {"sll arp", "0"}));
    check(site_parser(HG_LINK_COOKED2), describe_flow, ROWS({"sll2 " WEB, SEEN_WEB}));
    check(site_parser(HG_LINK_RAW_IP), describe_flow, ROWS({WEB, SEEN_WEB}, {"data:40", "0"}));
    check(site_parser(HG_LINK_LOOPBACK), describe_flow,
          ROWS({"null " A6 " udp:1>2", "fd00::1>fd00::2 17 1>2"}));
}

/* 4789, 5045, 5301 and 5557 all end in the same byte. */
static void tunnel_ports_that_share_their_low_byte(void **state)
{
    (void)state;
    struct hg_parser parser = site_parser(HG_LINK_ETHERNET);
    hg_tunnel_port_map_init(
        &parser.tunnel_ports,
        &(struct hg_tunnel_ports){2, {{5045, HG_TUNNEL_GENEVE}, {5301, HG_TUNNEL_VXLAN}}});
    check(parser, describe_flow,
          ROWS({"eth " OWN VXLAN "eth " WEB, SEEN_WEB " tunnelled"},
               {"eth " OWN " udp:50000>5045 geneve eth " WEB, SEEN_WEB " tunnelled"},
               {"eth " OWN " udp:50000>5301 vxlan eth " WEB, SEEN_WEB " tunnelled"},
               {"eth " OWN " udp:6081>5557 vxlan eth " WEB, SEEN_OWN " 17 6081>5557 payload"}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transports),
        cmocka_unit_test(lengths),
        cmocka_unit_test(fragments),
        cmocka_unit_test(errors),
        cmocka_unit_test(trust),
        cmocka_unit_test(tunnels_prove_themselves),
        cmocka_unit_test(labels),
        cmocka_unit_test(what_rules_and_trimming_see),
        cmocka_unit_test(outer_headers_only),
        cmocka_unit_test(what_is_encrypted_or_no_data_is_not_looked_into),
        cmocka_unit_test(variants_of_headers),
        cmocka_unit_test(other_links),
        cmocka_unit_test(tunnel_ports_that_share_their_low_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
