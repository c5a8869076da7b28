/* Times loading and matching for one kind of rule set, or for rte_fib on the prefixes of a list. */
#include <arpa/inet.h>
#include <err.h>
#include <sys/resource.h>
#include <time.h>

#include <rte_cycles.h>
#include <rte_fib.h>
#include <rte_malloc.h>

#include "base/text.h"
#include "eal/eal.h"
#include "filter/heap.h"
#include "fixture.h"
#include "unit.h"

#define FLOWS (1u << 17)
#define HEAP_BYTES (2048ul << 20)

struct flow {
    struct hg_packet packet;
    uint8_t addresses[2 * HG_IPV6], macs[2 * HG_MAC];
};

/* Writes one line that matches the flow. */
typedef void line_writer(FILE *file, const struct flow *flow);

static uint64_t seed = 1;

static unsigned below(unsigned bound)
{
    return random_below(&seed, bound);
}

/* Clients in 10.0.0.0/10 and servers in 172.16.0.0/12; or, scattered, anywhere. */
static void make_flow(struct flow *flow, unsigned width, bool scattered)
{
    static const uint16_t services[] = {80, 443, 53, 22, 25, 445, 3389, 8080, 123, 993};
    for (size_t i = 0; i < sizeof flow->addresses; i++)
        flow->addresses[i] = flow->macs[i % sizeof flow->macs] = (uint8_t)below(256);
    if (!scattered) {
        memcpy(flow->addresses, (uint8_t[]){10, (uint8_t)below(64)}, 2);
        memcpy(flow->addresses + width, (uint8_t[]){172, (uint8_t)(16 + below(16))}, 2);
    }
    flow->packet = (struct hg_packet){.trusted_macs = flow->macs,
                                      .vlan_count = 1,
                                      .type_count = 1,
                                      .vlans = {(uint16_t)below(4096)},
                                      .types = {0x0800}};
    uint32_t ports = (1024 + below(64512)) << 16;
    ports |= scattered ? below(65536) : services[below(10)];
    flow->packet.trusted =
        (struct hg_tuple){flow->addresses, htonl(ports), below(3) ? 6 : 17, (uint8_t)width, 0, true};
}

static void write_prefix(FILE *file, const struct flow *flow, size_t side, unsigned length)
{
    char text[HG_PREFIX_TEXT_SIZE];
    unsigned width = flow->packet.trusted.width;
    struct hg_prefix prefix = hg_prefix_of(flow->addresses + side * width, width);
    prefix.length = (uint8_t)(length * width / HG_IPV4);
    (void)fprintf(file, "%s ", hg_prefix_format(&prefix, text));
}

/* Lengths are on IPv4's scale. A port's range reaches up to this far each way. */
static void write_classbench(FILE *file, const struct flow *flow, const unsigned lengths[2],
                             const int reach[2])
{
    (void)fputc('@', file);
    write_prefix(file, flow, 0, lengths[0]);
    write_prefix(file, flow, 1, lengths[1]);
    for (unsigned side = 0; side < 2; side++) {
        int port = (uint16_t)(ntohl(flow->packet.trusted.ports) >> (side ? 0 : 16));
        (void)fprintf(file, "%d : %d ", RTE_MAX(port - reach[side], 0), RTE_MIN(port + reach[side], 65535));
    }
    (void)fprintf(file, "%u/%#x\n", flow->packet.trusted.protocol, reach[1] < 65535 ? 0xff : 0);
}

static void write_site(FILE *file, const struct flow *flow)
{
    static const struct {
        unsigned lengths[2];
        int reach[2];
    } shapes[] = {{{32, 0}, {65535, 65535}},
                  {{0, 32}, {65535, 0}},
                  {{24, 24}, {65535, 65535}},
                  {{32, 32}, {0, 0}},
                  {{24, 20}, {65535, 1000}}};
    unsigned shape = (unsigned[]){0, 0, 1, 1, 2, 2, 3, 3, 3, 4}[below(10)];
    write_classbench(file, flow, shapes[shape].lengths, shapes[shape].reach);
}

static void write_overlapping(FILE *file, const struct flow *flow)
{
    unsigned lengths[2];
    int reach[2];
    for (unsigned side = 0; side < 2; side++) {
        lengths[side] = below(4) ? 8 + below(25) : 0;
        reach[side] = lengths[side] && below(2) ? 65535 : (int)below(1u << below(12));
    }
    write_classbench(file, flow, lengths, reach);
}

static void write_ranges(FILE *file, const struct flow *flow)
{
    write_classbench(file, flow, (unsigned[]){0, 0}, (int[]){(int)below(20000), (int)below(20000)});
}

static void write_host(FILE *file, const struct flow *flow)
{
    (void)fputs("drop host ", file);
    write_prefix(file, flow, 0, 32);
    (void)fputc('\n', file);
}

/* The most rows for a rule: both its addresses and its port go either way. */
static void write_pair(FILE *file, const struct flow *flow)
{
    (void)fputs("drop between ", file);
    write_prefix(file, flow, 0, 32);
    (void)fputs("and ", file);
    write_prefix(file, flow, 1, 32);
    (void)fprintf(file, "port %u\n", ntohl(flow->packet.trusted.ports) >> 16);
}

static void write_mac(FILE *file, const struct flow *flow)
{
    char text[HG_PREFIX_TEXT_SIZE];
    struct hg_prefix mac = hg_prefix_of(flow->macs, HG_MAC);
    (void)fprintf(file, "drop to %s vlan %u\n", hg_prefix_format(&mac, text), flow->packet.vlans[0]);
}

static void write_entry(FILE *file, const struct flow *flow)
{
    write_prefix(file, flow, 0, below(4) ? 32 : 22 + below(10));
    (void)fputc('\n', file);
}

static const struct kind {
    const char *name;
    line_writer *write;
    unsigned width;
    bool scattered;
} kinds[] = {
    {"site", write_site, HG_IPV4, false},  {"site6", write_site, HG_IPV6, false},
    {"hosts", write_host, HG_IPV4, true},  {"overlapping", write_overlapping, HG_IPV4, true},
    {"macs", write_mac, HG_IPV4, false},   {"ranges", write_ranges, HG_IPV4, true},
    {"list", write_entry, HG_IPV4, true},  {"list6", write_entry, HG_IPV6, true},
    {"pairs6", write_pair, HG_IPV6, true}, {"rte_fib", write_entry, HG_IPV4, true},
};

/* CPU time, which other work on the machine disturbs least. */
static double seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void report_load(double start)
{
    struct rusage usage;
    struct rte_malloc_socket_stats heap;
    getrusage(RUSAGE_SELF, &usage);
    rte_malloc_get_socket_stats(0, &heap);
    printf("load %.2f s, peak %ld MB, DPDK heap %zu MB", seconds() - start, usage.ru_maxrss >> 10,
           (heap.heap_allocsz_bytes + hg_rule_heap_used()) >> 20);
}

/* One flow in ten is that of a rule, as far as there are rules. */
static void write_lines(const struct kind *kind, unsigned count, struct flow *flows)
{
    FILE *file = hg_need(fopen("lines", "w"));
    for (unsigned i = 0; i < FLOWS; i++)
        make_flow(&flows[i], kind->width, kind->scattered);
    for (unsigned i = 0; i < count; i++) {
        struct flow other;
        make_flow(&other, kind->width, kind->scattered);
        kind->write(file, i < FLOWS / 10 ? &flows[below(FLOWS)] : &other);
    }
    if (fclose(file))
        err(1, "lines");
}

/* A burst is copied first, off the clock: in the daemon, the parser has just brought it into the cache. */
static uint64_t time_burst(const struct hg_rules *rules, const struct flow *flows, unsigned count)
{
    static struct flow burst[HG_RULES_BURST];
    const struct hg_tuple *tuples[HG_RULES_BURST];
    struct hg_frame frames[HG_RULES_BURST];
    uint32_t verdicts[HG_RULES_BURST];
    for (unsigned i = 0; i < count; i++) {
        burst[i] = flows[i];
        burst[i].packet.trusted.addresses = burst[i].addresses;
        burst[i].packet.trusted_macs = burst[i].macs;
        tuples[i] = &burst[i].packet.trusted;
        frames[i] = (struct hg_frame){.packet = &burst[i].packet};
    }
    uint64_t start = rte_rdtsc_precise();
    hg_rules_match_tuples(rules, tuples, verdicts, count);
    if (hg_rules_need_frames(rules))
        hg_rules_match_frames(rules, frames, verdicts, count);
    return rte_rdtsc_precise() - start;
}

static void time_matching(const struct hg_rules *rules, const struct flow *flows, unsigned burst)
{
    uint64_t best = UINT64_MAX;
    for (unsigned round = 0; round < 10; round++) {
        uint64_t cycles = 0;
        for (unsigned i = 0; i < FLOWS; i += burst)
            cycles += time_burst(rules, flows + i, burst);
        best = RTE_MIN(best, cycles);
    }
    printf(", %.1f ns by %u", (double)best * 1e9 / (double)rte_get_tsc_hz() / FLOWS, burst);
}

static void time_rules(const char *path, const struct flow *flows)
{
    struct hg_error error;
    double start = seconds();
    struct hg_rules *rules = read_file(path, &error);
    if (!rules || hg_rules_compile(rules, SOCKET_ID_ANY, &error))
        errx(1, "%s", error.text);
    report_load(start);
    time_matching(rules, flows, 32);
    time_matching(rules, flows, HG_RULES_BURST);
    putchar('\n');
    hg_rules_free(rules);
}

static void time_fib(unsigned count)
{
    double start = seconds();
    struct rte_fib_conf config = {.type = RTE_FIB_DIR24_8,
                                  .max_routes = (int)count,
                                  .dir24_8 = {RTE_FIB_DIR24_8_4B, RTE_ALIGN(count, 64)}};
    struct rte_fib *fib = rte_fib_create("bench", SOCKET_ID_ANY, &config);
    if (!fib)
        errx(1, "rte_fib needs more than %lu MB of DPDK's heap", HEAP_BYTES >> 20);
    FILE *file = hg_need(fopen("lines", "r"));
    char text[HG_PREFIX_TEXT_SIZE];
    struct hg_prefix prefix;
    struct hg_error error;
    while (fscanf(file, "%51s", text) == 1)
        if (hg_prefix_parse(text, HG_MASK_HOST_BITS, &prefix, &error) ||
            rte_fib_add(fib, ntohl(hg_load32(prefix.bytes)), prefix.length, 1))
            errx(1, "rte_fib refused %s", text);
    (void)fclose(file);
    report_load(start);
    putchar('\n');
}

int main(int argc, char **argv)
{
    static struct flow flows[FLOWS];
    struct hg_error error;
    uint64_t count;
    const struct kind *kind = kinds;
    while (argc == 3 && kind < kinds + RTE_DIM(kinds) && strcmp(kind->name, argv[1]) != 0)
        kind++;
    if (argc != 3 || kind == kinds + RTE_DIM(kinds))
        errx(HG_BAD_USAGE,
             "usage: bench_rules site|site6|hosts|overlapping|ranges|pairs6|macs|list|list6|rte_fib COUNT");
    if (hg_parse_count(argv[2], 0, HG_MAX_LIST_ENTRIES, &count, &error) ||
        hg_eal_start_private(HEAP_BYTES, &error))
        return hg_error_report(&error);
    if (enter_scratch(NULL))
        err(1, "a scratch folder");

    write_lines(kind, (unsigned)count, flows);
    write_text("rules", "drop host list lines");
    printf("%s %s: ", argv[1], argv[2]);
    if (strcmp(kind->name, "rte_fib") == 0)
        time_fib((unsigned)count);
    else
        time_rules(kind->write == write_entry ? "rules" : "lines", flows);
    return leave_scratch(NULL);
}
