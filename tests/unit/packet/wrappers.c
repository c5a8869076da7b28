/* Random stacks of everything that the parser looks through. */
#include "frames.h"

#include <bsd/string.h>

#include "random.h"

struct stack {
    char *text;
    uint64_t seed;
};

static unsigned below(struct stack *stack, unsigned bound)
{
    return random_below(&stack->seed, bound);
}

#define ONE_OF(stack, ...)                                                                                   \
    (const char *[]){__VA_ARGS__}[below(stack, sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))]

static void add(struct stack *stack, const char *layers)
{
    strlcat(stack->text, layers, FRAME_TEXT_SIZE);
    strlcat(stack->text, " ", FRAME_TEXT_SIZE);
}

/* Some destinations begin as an IP header or a control word does. */
static void add_ethernet(struct stack *stack)
{
    add(stack, ONE_OF(stack, "", "set:0=0000", "set:0=4c32", "set:0=6c3b", "set:0=f4"));
    add(stack, "eth:1>2");
    for (unsigned tags = below(stack, 3); tags; tags--)
        add(stack, ONE_OF(stack, "vlan:0", "vlan:10", "qinq:20", "oldqinq:30", "vntag", "etag", "ttag", "cmd",
                          "cmd:3", "arista:48", "arista:64", "macsec", "macsec:0x21"));
}

static void add_tunnel_ends(struct stack *stack, bool own)
{
    if (below(stack, 2)) {
        add(stack, own ? "ip:10.9.0.1>10.9.0.2" : "ip:192.0.2.1>192.0.2.2");
        add(stack, ONE_OF(stack, "", "", "options", "ah"));
    } else {
        add(stack, own ? "ip:fd00::1>fd00::2" : "ip:2001:db8:f::1>2001:db8:f::2");
        add(stack, ONE_OF(stack, "", "", "hop dest", "route", "frag:0", "ah"));
    }
}

/* Returns whether Ethernet must follow, and not IP. */
static bool add_tunnel(struct stack *stack, bool own)
{
    add_tunnel_ends(stack, own);
    if (below(stack, 2)) {
        add(stack, ONE_OF(stack, "gre", "gre:0x2000", "erspan1", "erspan2", "erspan3", "udp:50000>4789 vxlan",
                          "udp:50001>6081 geneve", "gre mpls cw", "mpls:2", "udp:5247>8472 vxlan",
                          "udp:50002>4790 gpe", "udp:50002>4790 gpe nsh:4", "gre nsh",
                          "udp:50003>4754 gre:0x2000", "udp:50003>4754 erspan2", "udp:50004>6635 mpls cw",
                          "udp:50005>37008 tzsp", "udp:5264>5247 capwap", "udp:5247>5264 capwap:2",
                          "aruba:0x8300", "udp:1701>1701 l2tp hex:00310001"));
        return true;
    }
    add(stack,
        ONE_OF(stack, "", "gre", "gre:0xb000", "gre:0x4000", "gre:0x3081 ppp", "gre mpls",
               "udp:2152>2152 gtp", "udp:2152>8472 gtp:2", "udp:50001>6081 geneve", "udp:50002>4790 gpe",
               "udp:50002>4790 gpe mpls", "udp:50001>6081 geneve nsh", "udp:50003>4754 gre",
               "udp:50004>6635 mpls:2", "udp:1701>1701 l2tp ppp", "udp:1701>40000 l2tp:0x4a00 ppp",
               "udp:5264>5247 capwap:2 wlan:1", "udp:5247>5264 capwap set:0=0288 wlan:2",
               "udp:5264>5247 capwap amsdu", "aruba:0x8200 wlan:3", "aruba:0x8370 wlan:0",
               "udp:50005>37008 tzsp wlan:1", "udp:40000>3544 ip:2001::7>fd00::2",
               "udp:3544>40000 hex:000100000102030405060708000000123401020304 ip:fd00::1>2001::7"));
    return false;
}

void frame_random_wrappers(char text[FRAME_TEXT_SIZE], uint64_t seed, unsigned depth, bool own)
{
    struct stack stack = {text, seed};
    text[0] = 0;
    unsigned left = below(&stack, depth + 1);
    for (bool ethernet = true;; left--) {
        if (ethernet) {
            add_ethernet(&stack);
            if (left && !below(&stack, 4)) {
                add(&stack, ONE_OF(&stack, "pbb", "mpls", "mpls:2 cw", "fabricpath", "nsh:4"));
                continue;
            }
            add(&stack, ONE_OF(&stack, "", "", "", "snap", "pppoe", "mpls", "mpls:3", "pppoe mpls", "nsh"));
        }
        if (!left)
            return;
        ethernet = add_tunnel(&stack, own);
    }
}
