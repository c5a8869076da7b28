#include "frames.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The frame grows from the inside out. */
struct builder {
    struct frame *frame;
    unsigned type, protocol; /* of the outermost layer so far */
    bool options, fragment, more;
    unsigned offset, id;
};

struct arguments {
    char *text;
    unsigned first, second, third;
};

static size_t decode(const char *digits, uint8_t *bytes)
{
    size_t count = 0;
    for (; *digits; digits++) {
        if (*digits == ' ')
            continue;
        char pair[] = {digits[0], digits[1], 0};
        bytes[count++] = (uint8_t)strtoul(pair, NULL, 16);
        digits++;
    }
    return count;
}

static uint8_t *make_room(struct builder *b, size_t size)
{
    struct frame *frame = b->frame;
    if (frame->length + size > FRAME_SIZE)
        errx(1, "the frame is too long");
    memmove(frame->bytes + size, frame->bytes, frame->length);
    frame->length += (uint32_t)size;
    return frame->bytes;
}

/* Puts a header in front. The format yields hexadecimal digits. */
__attribute__((format(printf, 2, 3))) static void push(struct builder *b, const char *format, ...)
{
    char digits[FRAME_TEXT_SIZE];
    uint8_t bytes[FRAME_TEXT_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(digits, sizeof digits, format, arguments);
    va_end(arguments);
    size_t size = decode(digits, bytes);
    memcpy(make_room(b, size), bytes, size);
}

static void push_ip(struct builder *b, char *text)
{
    const char *source = strsep(&text, ">");
    int family = strchr(source, ':') ? AF_INET6 : AF_INET;
    size_t width = family == AF_INET ? 4 : 16;
    if (family == AF_INET6 && b->fragment) {
        push(b, "%02x00 %04x %08x", b->protocol, b->offset | b->more, b->id);
        b->protocol = IPPROTO_FRAGMENT;
    }
    if (family == AF_INET && b->options)
        push(b, "94040000");
    unsigned payload = b->frame->length;
    uint8_t *addresses = make_room(b, 2 * width);
    if (!text || inet_pton(family, source, addresses) != 1 || inet_pton(family, text, addresses + width) != 1)
        errx(1, "ip:%s lacks two addresses", source);
    if (family == AF_INET)
        push(b, "%02x00 %04x %04x %04x 40%02x 0000", 0x45 + b->options, 20 + payload, b->id & 0xffff,
             b->more << 13 | b->offset / 8, b->protocol);
    else
        push(b, "60000000 %04x %02x40", payload, b->protocol);
    *b = (struct builder){.frame = b->frame,
                          .type = family == AF_INET ? 0x0800 : 0x86dd,
                          .protocol = family == AF_INET ? IPPROTO_IPIP : IPPROTO_IPV6};
}

/* 802.3 has a length where Ethernet has a type. */
static unsigned type_field(const struct builder *b)
{
    return b->type ? b->type : b->frame->length;
}

static unsigned ppp_protocol(const struct builder *b)
{
    return b->type == 0x0800 ? 0x21 : b->type == 0x86dd ? 0x57 : 0x281;
}

static void push_labels(struct builder *b, unsigned count)
{
    for (unsigned i = 0; i == 0 || i < count; i++)
        push(b, "%05x%x40", 100 + i, i == 0);
    b->protocol = IPPROTO_MPLS;
}

static void push_gre(struct builder *b, unsigned flags)
{
    if (flags & 0x4000)
        push(b, "0800 00 04 0a000001 0000 00 00");
    int fields = !!(flags & 0xc000) + __builtin_popcount(flags & 0x3080);
    while (fields--)
        push(b, "00000007");
    push(b, "%04x %04x", flags, b->type);
}

static void push_gtp(struct builder *b, unsigned extensions)
{
    for (unsigned i = 0; i < extensions; i++)
        push(b, "01 1009 %02x", i ? 0x85 : 0);
    if (extensions)
        push(b, "0000 00 85");
    push(b, "%02xff %04x 00001000", extensions ? 0x34 : 0x30, b->frame->length);
}

enum { WIRELESS = 0x10001 }; /* in place of an EtherType */

static void push_zeros(struct builder *b, size_t size)
{
    memset(make_room(b, size), 0, size);
}

/* As NSH and VXLAN-GPE name what follows. */
static unsigned next_protocol(const struct builder *b)
{
    return b->type == 0x0800 ? 1 : b->type == 0x86dd ? 2 : b->type == 0x6558 ? 3 : b->type == 0x894f ? 4 : 5;
}

static void push_metadata(struct builder *b, unsigned words)
{
    push(b, "%04x", type_field(b));
    for (unsigned i = 0; i == 0 || i < words; i++)
        push(b, "0001 0011");
    push(b, "01 %02x", words ? words : 1);
}

static void push_nsh(struct builder *b, unsigned words)
{
    push_zeros(b, (size_t)4 * words);
    push(b, "0f%02x 02%02x 00002aff", 0xc0 | (2 + words), next_protocol(b));
}

static void push_wireless(struct builder *b, unsigned ds, bool aggregate)
{
    push(b, "aaaa03 000000 %04x", b->type);
    if (aggregate)
        push(b, "0200000000d5 02000000005a %04x", b->frame->length);
    push(b, "88%02x 0000 0200000000a1 0200000000a2 0200000000a3 1000 %s %02x00", ds,
         ds == 3 ? "0200000000a4" : "", aggregate << 7);
}

static void push_capwap(struct builder *b, unsigned words)
{
    push_zeros(b, (size_t)4 * words);
    push(b, "00 %02x %02x %02x 0000 0000", (2 + words) << 3, 2 | (b->type == WIRELESS), words ? 0x20 : 0);
}

static void push_l2tp(struct builder *b, unsigned flags)
{
    push(b, "0005 0001 %s %s", flags & 0x0800 ? "0001 0002" : "", flags & 0x0200 ? "0003 000000" : "");
    if (flags & 0x4000)
        push(b, "%04x", b->frame->length + 4);
    push(b, "%04x", flags | 2);
}

static void set_fragment(struct builder *b, const struct arguments *a)
{
    const char *comma = strchr(a->text, ',');
    b->fragment = true;
    b->offset = a->first;
    b->more = strchr(a->text, '+');
    b->id = comma ? (unsigned)strtoul(comma + 1, NULL, 0) : 7;
}

/* X(name, what to do, the field that names the result, its value) */
#define LAYERS(X)                                                                                            \
    X(eth, push(b, "0200000000%02x 0200000000%02x %04x", a->second, a->first, type_field(b)), type, 0x6558)  \
    X(sll, push(b, "0000 0001 0006 0200000000010000 %04x", b->type), type, 0)                                \
    X(sll2, push(b, "%04x 0000 00000002 0001 00 06 0200000000010000", b->type), type, 0)                     \
    X(null, push(b, "%02x000000", b->type == 0x0800 ? 2 : 30), type, 0)                                      \
    X(vlan, push(b, "%04x %04x", 0xa000 | a->first, type_field(b)), type, 0x8100)                            \
    X(qinq, push(b, "%04x %04x", a->first, type_field(b)), type, 0x88a8)                                     \
    X(oldqinq, push(b, "%04x %04x", a->first, type_field(b)), type, 0x9100)                                  \
    X(vntag, push(b, "80010002 %04x", type_field(b)), type, 0x8926)                                          \
    X(etag, push(b, "000100020003 %04x", type_field(b)), type, 0x893f)                                       \
    X(pbb, push(b, "00000064"), type, 0x88e7)                                                                \
    X(snap, push(b, "aaaa03 000000 %04x", b->type), type, 0)                                                 \
    X(pppoe, push(b, "1100 0007 %04x %04x", b->frame->length + 2, ppp_protocol(b)), type, 0x8864)            \
    X(ppp, push(b, "ff03 %04x", ppp_protocol(b)), type, 0x880b)                                              \
    X(mpls, push_labels(b, a->first), type, 0x8847)                                                          \
    X(cw, push(b, "0000 0102"), type, 0)                                                                     \
    X(hdlc, push(b, "0f00 %04x", b->type), type, 0)                                                          \
    X(nflog, push(b, "0200 0064 0500 0a00 00000000 %04x 0900", htons(b->frame->length + 4)), type, 0)        \
    X(ppi, push(b, "0000 0c00 %02x000000 00000000", a->first), type, 0)                                      \
    X(radiotap, push(b, "0000 0900 02000000 00"), type, 0)                                                   \
    X(wlan, push_wireless(b, a->first, false), type, WIRELESS)                                               \
    X(amsdu, push_wireless(b, 1, true), type, WIRELESS)                                                      \
    X(ttag, push(b, "000000000001 %04x", type_field(b)), type, 0x8988)                                       \
    X(cmd, push_metadata(b, a->first), type, 0x8909)                                                         \
    X(fabricpath, push(b, "0060"), type, 0x8903)                                                             \
    X(arista,                                                                                                \
      push(b, "0001 %s 00000007 %04x", a->first == 48 ? "0120 0001" : "0010 6553f100", type_field(b)), type, \
      0xd28b)                                                                                                \
    X(nsh, push_nsh(b, a->first), type, 0x894f)                                                              \
    X(macsec,                                                                                                \
      push(b, "%02x00 00000001 %s %04x", a->first, a->first & 0x20 ? "0200000000010001" : "",                \
           type_field(b)),                                                                                   \
      type, 0x88e5)                                                                                          \
    X(aruba, push(b, "2000 %04x 00000001", a->first), protocol, IPPROTO_GRE)                                 \
    X(gpe, push(b, "0c0000%02x 00002a00", next_protocol(b)), type, 0)                                        \
    X(tzsp, push(b, "0100 %04x 00 2902 0040 01", b->type == WIRELESS ? 18 : 1), type, 0)                     \
    X(capwap, push_capwap(b, a->first), type, 0)                                                             \
    X(l2tp, push_l2tp(b, a->first), type, 0)                                                                 \
    X(arp, push(b, "0001 0800 06 04 0001 020000000001 0a000001 000000000000 0a000002"), type, 0x0806)        \
    X(ip, push_ip(b, a->text), type, b->type)                                                                \
    X(options, (void)0, options, true)                                                                       \
    X(frag, set_fragment(b, a), type, b->type)                                                               \
    X(hop, push(b, "%02x00 0104 00000000", b->protocol), protocol, IPPROTO_HOPOPTS)                          \
    X(route, push(b, "%02x02 0400 00000000 %032x", b->protocol, 1), protocol, IPPROTO_ROUTING)               \
    X(dest, push(b, "%02x01 010c %024x", b->protocol, 0), protocol, IPPROTO_DSTOPTS)                         \
    X(ah, push(b, "%02x04 0000 00000100 00000001 %024x", b->protocol, 9), protocol, IPPROTO_AH)              \
    X(tcp, push(b, "%04x %04x %016x 50%02x ffff 00000000", a->first, a->second, 1, a->third), protocol, 6)   \
    X(udp, push(b, "%04x %04x %04x 0000", a->first, a->second, b->frame->length + 8), protocol, 17)          \
    X(udplite, push(b, "%04x %04x 0008 0000", a->first, a->second), protocol, IPPROTO_UDPLITE)               \
    X(sctp, push(b, "%04x %04x %016x", a->first, a->second, 1), protocol, IPPROTO_SCTP)                      \
    X(icmp, push(b, "%02x00 0000 00010002", a->first), protocol, IPPROTO_ICMP)                               \
    X(icmp6, push(b, "%02x00 0000 00010002", a->first), protocol, IPPROTO_ICMPV6)                            \
    X(gre, push_gre(b, a->first), protocol, IPPROTO_GRE)                                                     \
    X(erspan1, push(b, "0000 88be"), protocol, IPPROTO_GRE)                                                  \
    X(erspan2, push(b, "1000 88be 00000001 1000000100000000"), protocol, IPPROTO_GRE)                        \
    X(erspan3, push(b, "1000 22eb 00000001 20000001 00000000 00000001 %016x", 0), protocol, IPPROTO_GRE)     \
    X(vxlan, push(b, "08000000 00002a00"), type, 0)                                                          \
    X(geneve, push(b, "0200 %04x 00002a00 0108 0101 00000007", b->type), type, 0)                            \
    X(gtp, push_gtp(b, a->first), type, 0)                                                                   \
    X(data, memset(make_room(b, a->first), 0xa5, a->first), protocol, IPPROTO_NONE)                          \
    X(hex, push(b, "%s", a->text), protocol, IPPROTO_NONE)                                                   \
    X(type, (void)0, type, a->first)                                                                         \
    X(proto, (void)0, protocol, a->first)                                                                    \
    X(cut, b->frame->length = a->first < b->frame->length ? a->first : b->frame->length, type, b->type)      \
    X(set, decode(strchr(a->text, '=') + 1, b->frame->bytes + a->first), type, b->type)                      \
    X(trailer, b->frame->length += decode(a->text, b->frame->bytes + b->frame->length), type, b->type)

#define LAYER_FUNCTION(name, action, field, value)                                                           \
    static void add_##name(struct builder *b, const struct arguments *a)                                     \
    {                                                                                                        \
        (void)a;                                                                                             \
        action;                                                                                              \
        b->field = value;                                                                                    \
    }
#define LAYER_ROW(name, action, field, value) {#name, add_##name},

LAYERS(LAYER_FUNCTION)

static const struct {
    const char *name;
    void (*add)(struct builder *, const struct arguments *);
} layers[] = {LAYERS(LAYER_ROW)};

static unsigned next_number(char **text)
{
    unsigned number = (unsigned)strtoul(*text, text, 0);
    *text += **text != 0;
    return number;
}

static void add_layer(struct builder *b, char *word)
{
    const char *name = strsep(&word, ":");
    char none[] = "", *rest = word ? word : none;
    struct arguments a = {.text = rest};
    a.first = next_number(&rest);
    a.second = next_number(&rest);
    a.third = next_number(&rest);
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        if (strcmp(name, layers[i].name) == 0) {
            layers[i].add(b, &a);
            return;
        }
    }
    errx(1, "no layer is called '%s'", name);
}

void frame_build(struct frame *frame, const char *format, ...)
{
    char text[2 * FRAME_TEXT_SIZE] = " ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + 1, sizeof text - 1, format, arguments);
    va_end(arguments);

    frame->length = 0;
    struct builder b = {.frame = frame, .protocol = IPPROTO_NONE};
    for (char *space = strrchr(text, ' '); space; space = strrchr(text, ' ')) {
        *space = 0;
        if (space[1])
            add_layer(&b, space + 1);
    }
}
