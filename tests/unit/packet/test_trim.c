#include "support.h"

#include "packet/trim.h"

#define WEB " ip:10.0.0.1>10.0.0.2 tcp:1000>80 data:30"
#define OWN " ip:10.9.0.1>10.9.0.2 "
#define OUTSIDER " ip:192.0.2.1>10.9.0.2 "

static const struct row {
    struct hg_trim trim;
    enum hg_link link;
    const char *frame, *left; /* left is NULL if nothing changes */
    uint32_t removed;
} rows[] = {
    {{.snaplen = 60}, HG_LINK_ETHERNET, "eth" WEB, "cut:60 eth" WEB, 0},
    {{.snaplen = 200}, HG_LINK_ETHERNET, "eth vlan:1" WEB, NULL, 0},
    {{.strip_vlan = true}, HG_LINK_ETHERNET, "eth:1>2 qinq:1 oldqinq:2 vlan:3" WEB, "eth:1>2" WEB, 12},
    {{.strip_vlan = true}, HG_LINK_ETHERNET, "cut:17 eth vlan:1" WEB, NULL, 0},
    {{.strip_vlan = true}, HG_LINK_ETHERNET, "eth" OWN "gre eth vlan:1" WEB, NULL, 0},
    {{.strip_vlan = true}, HG_LINK_COOKED, "sll vlan:1" WEB, "sll" WEB, 4},
    {{.strip_vlan = true}, HG_LINK_COOKED2, "sll2 qinq:1 vlan:1" WEB, "sll2" WEB, 8},
    {{.strip_vlan = true}, HG_LINK_RAW_IP, "ip:129.0.0.1>10.0.0.2 udp:1>2", NULL, 0},
    {{.decap = true}, HG_LINK_ETHERNET, "trailer:0102 eth" OWN "erspan2 eth:3>4" WEB, "eth:3>4" WEB, 52},
    {{.decap = true}, HG_LINK_ETHERNET, "eth" OWN "gre eth" OWN "gre eth:5>6" WEB, "eth:5>6" WEB, 76},
    {{.decap = true}, HG_LINK_ETHERNET, "eth" OUTSIDER "gre eth" OWN "gre eth" WEB, NULL, 0},
    {{.decap = true}, HG_LINK_ETHERNET, "eth:1>2 vlan:5" OWN "gre" WEB, "eth:1>2" WEB, 28},
    {{.decap = true}, HG_LINK_ETHERNET, "eth" OWN "gre eth:3>4" OWN "gre ppp mpls" WEB, "eth:3>4" WEB, 70},
    {{.decap = true},
     HG_LINK_ETHERNET,
     "eth" OWN "gre mpls cw eth:3>4 pbb eth" WEB,
     "eth:3>4 pbb eth" WEB,
     46},
    {{.decap = true}, HG_LINK_ETHERNET, "eth" OWN "aruba:0x8200 wlan:1" WEB, "eth:0xa2>0xa3" WEB, 62},
    {{.decap = true}, HG_LINK_ETHERNET, "eth" OWN "aruba:0x8200 wlan:2" WEB, "eth:0xa3>0xa1" WEB, 62},
    {{.decap = true}, HG_LINK_ETHERNET, "eth" OWN "aruba:0x8200 amsdu" WEB, "eth:0x5a>0xd5" WEB, 76},
    {{.decap = true},
     HG_LINK_ETHERNET,
     "eth" OWN "aruba:0x8200 trailer:000102030405060708090a0b0c0d0e0f1011121314151617 amsdu" WEB,
     NULL,
     0},
    {{.decap = true}, HG_LINK_ETHERNET, "eth" OWN "frag:0+ gre eth" WEB, NULL, 0},
    {{.decap = true}, HG_LINK_COOKED, "sll" OWN "gre eth" WEB, "sll" WEB, 38},
    {{.decap = true}, HG_LINK_COOKED2, "sll2" OWN "gre" WEB, "sll2" WEB, 24},
    {{.decap = true}, HG_LINK_RAW_IP, OWN "gre eth" WEB, NULL, 0},
    {{40, true, true}, HG_LINK_ETHERNET, "eth vlan:1" OWN "gre eth:3>4 vlan:2" WEB, "cut:40 eth:3>4" WEB, 46},
};

static void trims(void **state)
{
    (void)state;
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        struct hg_parser parser = site_parser(row->link);
        struct frame frame, expected;
        frame_build(&frame, "%s", row->frame);
        frame_build(&expected, "%s", row->left ? row->left : row->frame);
        struct hg_packet packet = parse(&parser, frame.bytes, frame.length);
        struct hg_trimmed left = hg_trim_frame(&row->trim, row->link, frame.bytes, frame.length, &packet);
        if (left.length != expected.length || left.removed != row->removed ||
            memcmp(frame.bytes + left.start, expected.bytes, left.length) != 0)
            fail_msg("%s left %u bytes from %u, and removed %u", row->frame, left.length, left.start,
                     left.removed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(trims)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
