/* What the tests of the parser share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "frames.h"
#include "packet/key.h"
#include "packet/parse.h"
#include "unit.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline void add_home(struct hg_home *home, const char *text)
{
    struct hg_prefix prefix;
    struct hg_error error;
    assert_int_equal(hg_prefix_parse(text, HG_REFUSE_HOST_BITS, &prefix, &error), 0);
    assert_true(hg_home_add(home, &prefix));
}

/* At home in 10.0.0.0/8 and fc00::/7. */
static inline struct hg_parser site_parser(enum hg_link link)
{
    struct hg_parser parser = {.link = link, .inner = true, .ethertype = 0xf1f0};
    add_home(&parser.home, "10.0.0.0/8");
    add_home(&parser.home, "fc00::/7");
    hg_tunnel_port_map_init(&parser.tunnel_ports, &(struct hg_tunnel_ports){0});
    return parser;
}

/* Starts from junk, so that a field that the parser forgets to set shows. */
static inline struct hg_packet parse(const struct hg_parser *parser, const uint8_t *bytes, uint32_t length)
{
    struct hg_packet packet;
    memset(&packet, 0x5a, sizeof packet);
    hg_parse(parser, bytes, length, &packet);
    return packet;
}
