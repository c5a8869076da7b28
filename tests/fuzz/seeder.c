/* Writes first inputs for the targets that take frames, into FOLDER/frames and FOLDER/wire. */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/list.h"
#include "frames.h"
#include "packet/packet.h"
#include "steps.h"
#include "wire.h"
#include "wire/control_frame.h"

enum { TUNNEL_SEEDS = 200, HARNESSES = 3, SOON = 1, LATE = 6, EVENT = 1 << 5 };

static const char *folder;
static FILE *seed;

static void make_folder(const char *path)
{
    if (mkdir(path, 0777) && errno != EEXIST)
        err(1, "%s", path);
}

static void begin(const char *target)
{
    static unsigned number;
    char *subfolder = hg_format("%s/%s", folder, target), *path = hg_format("%s/%u", subfolder, number++);
    make_folder(subfolder);
    if (!(seed = fopen(path, "we")))
        err(1, "%s", path);
    free(subfolder);
    free(path);
}

static void end(void)
{
    if (fclose(seed))
        err(1, "%s", folder);
}

/* With a counter, a flood follows in which that byte counts up. */
static void step(uint8_t action, uint8_t counter, const void *bytes, size_t length)
{
    fwrite((uint8_t[]){action | (counter ? FUZZ_REPEAT : 0), UINT8_MAX, counter}, 1, counter ? 3 : 1, seed);
    fwrite(bytes, 1, length, seed);
    fputs(FUZZ_SEPARATOR, seed);
}

static void frame_step(uint8_t action, uint8_t counter, const char *wrappers, const char *packet)
{
    struct frame frame;
    frame_build(&frame, "%s %s", wrappers, packet);
    step(action, counter, frame.bytes, frame.length);
}

static void begin_frames(enum hg_link link, unsigned number)
{
    begin("frames");
    fwrite((uint8_t[]){link * HARNESSES + number % HARNESSES, number / HARNESSES * 38 & ~1u, number}, 1, 3,
           seed);
}

static void seed_traffic(enum hg_link link, const char *wrappers, unsigned number)
{
    static const char *const stories[][3] = {
        {"ip:10.0.0.1>10.0.0.2 tcp:1>80,S", "ip:10.0.0.2>10.0.0.1 tcp:80>1 data:9",
         "ip:10.0.0.1>10.0.0.2 tcp:1>80,F"},
        {"ip:10.0.0.3>10.0.0.2 frag:16 data:8", "ip:10.0.0.3>10.0.0.2 frag:0+ udp:1>5000 data:8",
         "ip:10.0.0.3>10.0.0.2 options ah sctp:1>2"},
        {"ip:fd00::1>fd00::2 hop frag:0+ udp:1>2 data:8", "ip:fd00::1>fd00::2 hop frag:16 data:8",
         "ip:fd00::7>2001:db8:1::1 route dest udplite:1>2"},
        {"ip:10.0.0.1>198.51.100.1 udp:1>2", "ip:10.0.0.9>10.0.0.1 icmp:3 ip:10.0.0.1>10.0.0.2 udp:1>2",
         "ip:fd00::9>fd00::1 icmp6:1 ip:fd00::1>fd00::2 tcp:1>2"},
    };
    begin_frames(link, number);
    for (unsigned i = 0; i < RTE_DIM(stories[0]); i++)
        frame_step(i, 0, wrappers, stories[number % RTE_DIM(stories)][i]);
    end();
}

/* More connections than the table holds, and more early fragments than can wait. */
static void seed_floods(unsigned number)
{
    enum { IP_ID = 19, SOURCE_PORT = 35 };
    begin_frames(HG_LINK_ETHERNET, number);
    frame_step(0, SOURCE_PORT, "eth", "ip:10.0.0.1>10.0.0.2 udp:1>2 data:8");
    frame_step(number % 4 * EVENT | LATE, 0, "eth", "arp");
    frame_step(FUZZ_LONGEST, IP_ID, "eth", "ip:10.0.0.1>10.0.0.2 frag:16 data:8");
    frame_step(SOON, 0, "eth", "ip:10.0.0.1>10.0.0.3 frag:16 data:8");
    end();
}

static void seed_fragmented_wrappers(unsigned number)
{
    static const char *const pieces[][2] = {
        {"frag:0+ cut:48 gre eth ip:10.0.0.1>10.0.0.2 udp:1>2 data:10", "frag:48 proto:47 data:8"},
        {"udp:5264>5247 set:3=80 capwap cut:48 eth ip:10.0.0.1>10.0.0.2 udp:1>2 data:14",
         "udp:5264>5247 set:3=c000000030 capwap data:8"},
    };
    enum { DECAP = 64 };
    begin("frames");
    fwrite((uint8_t[]){number % HARNESSES, DECAP, number}, 1, 3, seed);
    for (unsigned i = 0; i < 2; i++)
        frame_step(0, 0, "eth ip:10.9.0.3>10.9.0.4", pieces[number % 2][(number / 2 + i) % 2]);
    end();
}

static void seed_frames(void)
{
    static const char *const links[] = {
        "eth", "sll", "sll2", "", "null", "ppp", "nflog", "ppi:1 eth", "radiotap wlan:1", "wlan:2"};
    for (unsigned i = 0; i < 4 * RTE_DIM(links); i++)
        seed_traffic(i / 4, links[i / 4], i);
    for (unsigned i = 0; i < TUNNEL_SEEDS; i++) {
        char wrappers[FRAME_TEXT_SIZE];
        frame_random_wrappers(wrappers, i, 1 + i % 3, i % 5 != 0);
        seed_traffic(HG_LINK_ETHERNET, wrappers, i);
    }
    for (unsigned i = 0; i < 8; i++) {
        seed_floods(i);
        seed_fragmented_wrappers(i);
    }
}

static struct hg_wire_control header(enum hg_wire_type type, size_t length)
{
    struct hg_wire_control control;
    hg_write_control_header(&control, fuzz_agent_mac, (uint8_t[]){2, 0, 0, 0, 0, 2}, 0xf1f0, type, length);
    return control;
}

static void seed_pieces(uint16_t size, uint16_t count, uint8_t counter)
{
    begin("wire");
    for (uint16_t i = 0; i < count; i++) {
        uint8_t bytes[HG_DEFAULT_MTU] = {0};
        struct hg_wire_piece piece = {header(HG_WIRE_PIECE, sizeof piece + size), 1, 1, htobe16(i * size),
                                      htobe16(count * size)};
        memcpy(bytes, &piece, sizeof piece);
        step(SOON, i ? 0 : counter, bytes, sizeof piece + size);
    }
    end();
}

static void seed_probes(uint8_t counter)
{
    struct hg_wire_prefix home = {HG_IPV4, 8, {10}};
    uint8_t bytes[sizeof(struct hg_wire_probe) + sizeof home];
    struct hg_wire_probe probe = {header(HG_WIRE_PROBE, sizeof bytes), FUZZ_SESSION, .home_count = 1};
    memcpy(mempcpy(bytes, &probe, sizeof probe), &home, sizeof home);
    struct hg_wire_answer answer = {header(HG_WIRE_ANSWER, sizeof answer), FUZZ_SESSION,
                                    .probe_length = htobe16(4000), .state = HG_WIRE_READY, .boot = 1};
    begin("wire");
    step(SOON, counter, bytes, sizeof bytes);
    frame_step(SOON, 0, "eth:2>1 type:0xf1f0", "data:60");
    for (unsigned i = 0; i < 3; i++)
        step(i * EVENT, 0, &answer, sizeof answer);
    end();
}

int main(int argc, char *argv[])
{
    enum { SOURCE = offsetof(struct hg_wire_ethernet, source[5]) };
    if (argc != 2)
        errx(2, "name one folder");
    make_folder(folder = argv[1]);
    seed_frames();
    seed_pieces(20, 3, 0);
    seed_pieces(1100, 2, 0);
    seed_pieces(20, 2, SOURCE);
    seed_pieces(20, 2, offsetof(struct hg_wire_piece, stream));
    seed_probes(0);
    seed_probes(SOURCE);
    return 0;
}
