/* Mirrored frames, through the parser and a worker. Input: three bytes of options, then steps. */
#include "confine.h"
#include "datapath/side_tables.h"
#include "harness.h"
#include "packet/payload.h"
#include "packet/untag.h"
#include "steps.h"

enum event { NOTHING, FIRST_DOWN, SECOND_DRAINS, SWEEP };

static struct harness *harnesses[3];

void fuzz_set_up(void)
{
    fuzz_write_text("list", "198.51.100.0/24\n2001:db8:1::/48\n");
    fuzz_write_text("tuples",
                    "pass host 10.0.0.9\ndrop dport 5000-5100\ndrop from fd00::7\ndrop host list list\n"
                    "shunt after 2 port 53\nshunt encrypted\n");
    fuzz_write_text("frames", "drop vlan 30\ndrop ethertype 0x88cc\ndrop from 02:00:00:00:00:07 proto udp\n"
                              "drop vlan 5 host 10.0.0.3\ndrop bpf \"udp and len > 1200\"\n");
    fuzz_write_text("groups", "groups:\n"
                              "  a: {sensors: ['ring:a,count=3'], rules: frames}\n"
                              "  b: {sensors: ['ring:b,count=2'], key: mac, rules: tuples}\n"
                              "  c: {sensors: ['vxlan:10.9.0.1,mac=02:00:00:00:00:09,src=10.9.0.2']}\n");
    harnesses[0] = harness_create("--flows 16 -s ring:a,count=3 --rules tuples");
    harnesses[1] = harness_create("--flows 16 -s ring:a,count=3 --rules frames --rules tuples");
    harnesses[2] = harness_create("--flows 16 -o 1 -c groups --rules tuples");
}

static void publish(struct harness *harness, enum hg_link link)
{
    hg_snapshot_free(harness->snapshot);
    harness->worker.snapshot = harness->snapshot =
        hg_snapshot_create(&(struct hg_snapshot_parts){.config = harness->config,
                                                       .policy = harness->policy,
                                                       .link = link,
                                                       .states = harness->states,
                                                       .slots = harness->config->sensor_count});
    struct hg_error error;
    fuzz_check(hg_reserve_side_tables(&harness->worker.flows, harness->snapshot, &error) == 0);
}

/*
 * Resets the worker, because a new harness would take a hundred times as long. The entries for datagrams are
 * left alone, because each is cleared when it is taken.
 */
static void renew_worker(struct harness *harness)
{
    struct hg_worker *worker = &harness->worker;
    struct hg_worker_conf conf = worker->conf;
    struct hg_error error;
    hg_worker_free(worker);
    memset(worker, 0, offsetof(struct hg_worker, datagrams.entries));
    memset(&worker->joiner, 0, sizeof worker->joiner);
    memset(&worker->top_flows, 0, sizeof worker->top_flows);
    memset(&harness->stats, 0, sizeof harness->stats);
    harness->states[0].down = harness->states[1].draining = false;
    fuzz_check(hg_worker_init(worker, &conf, &error) == 0);
}

static struct harness *choose_options(struct fuzz_bytes *input)
{
    uint8_t base = fuzz_byte(input), switches = fuzz_byte(input), key = fuzz_byte(input);
    struct harness *harness = harnesses[base % RTE_DIM(harnesses)];
    struct hg_group_config *group = &harness->config->groups[0];
    harness->config->inner = !(switches & 1);
    harness->config->dedup = switches & 2 ? 100 * HG_MICROSECOND : 0;
    group->key = key % HG_KEY_COUNT;
    group->placement = switches & 4 ? HG_PLACE_BALANCED : HG_PLACE_HASH;
    group->shunt_after = switches & 8 ? 2 : 0;
    group->trim = (struct hg_trim){switches & 16 ? 64 : 0, switches & 32, switches & 64};
    renew_worker(harness);
    publish(harness, base / RTE_DIM(harnesses) % HG_LINK_COUNT);
    return harness;
}

static bool same_tuple(const struct hg_tuple *a, const struct hg_tuple *b)
{
    return a->width == b->width && (!a->width || a->addresses == b->addresses) && a->ports == b->ports &&
           a->protocol == b->protocol && a->tcp_flags == b->tcp_flags && a->has_ports == b->has_ports;
}

/* The frame is on the heap, where ASan guards its ends. The fast parsers must agree with the full one. */
static void parse_alone(const struct hg_parser *parser, struct fuzz_bytes frame)
{
    uint8_t *bytes = fuzz_copy(frame);
    uint32_t length = (uint32_t)frame.size;
    struct hg_packet quick, thorough;
    struct hg_tuple plain;
    hg_parse(parser, bytes, length, &quick);
    hg_parse_thoroughly(parser, parser->link, bytes, length, &thorough);
    fuzz_check(same_tuple(&quick.flow, &thorough.flow) && same_tuple(&quick.trusted, &thorough.trusted));
    fuzz_check(quick.traits == thorough.traits && quick.fragment_count == thorough.fragment_count);
    fuzz_check(quick.trusted_start == thorough.trusted_start && quick.trusted_end == thorough.trusted_end);
    fuzz_check(quick.trusted_start <= quick.trusted_end && quick.trusted_end <= length);
    fuzz_check(quick.carried_start <= quick.carried_end && quick.carried_end <= length);
    if (parser->link == HG_LINK_ETHERNET && hg_parse_plain(parser, bytes, length, &plain))
        fuzz_check(same_tuple(&plain, &thorough.flow) && !(thorough.traits & ~HG_PAYLOAD));

    struct hg_payload segment;
    bool is_tcp_or_udp = quick.flow.protocol == IPPROTO_TCP || quick.flow.protocol == IPPROTO_UDP;
    if (is_tcp_or_udp && quick.flow.has_ports && !quick.fragment_count && !(quick.traits & HG_ICMP_ERROR) &&
        hg_read_payload(&quick.flow, bytes + length, &segment))
        fuzz_check(segment.bytes > bytes && segment.length <= (size_t)(bytes + length - segment.bytes));

    hg_fingerprint(&harnesses[0]->worker.conf.secret, bytes, &quick);
    uint8_t *untagged = hg_need(malloc(HG_LONGEST_LINK_HEADER + length));
    hg_copy_untagged(parser->link, bytes, length, HG_LINK_COOKED2, untagged);
    free(untagged);
    struct hg_trimmed left =
        hg_trim_frame(&(struct hg_trim){0, true, true}, parser->link, bytes, length, &quick);
    fuzz_check(left.start <= length && left.length <= length - left.start);
    free(bytes);
}

static void let_happen(struct harness *harness, const struct fuzz_step *step)
{
    hg_worker_advance(&harness->worker, harness->worker.now + step->wait);
    harness->states[0].down ^= step->event == FIRST_DOWN;
    harness->states[1].draining ^= step->event == SECOND_DRAINS;
    if (step->event == FIRST_DOWN || step->event == SECOND_DRAINS)
        publish(harness, harness->snapshot->parser.link);
    if (step->event == SWEEP)
        hg_worker_sweep(&harness->worker, UINT16_MAX);
}

void fuzz_run(struct fuzz_bytes input)
{
    struct harness *harness = choose_options(&input);
    struct rte_mbuf *burst[HG_BURST];
    unsigned count = 0, received = 0;
    while (input.size && received < FUZZ_MOST_FRAMES) {
        struct fuzz_step step = fuzz_step(&input);
        parse_alone(&harness->snapshot->parser, step.frame);
        for (unsigned i = 0; i <= step.repeats && received < FUZZ_MOST_FRAMES; i++, received++) {
            bool pause = i == 0 && (step.wait || step.event);
            if (pause || count == HG_BURST) {
                hg_classify(&harness->worker, burst, count, true);
                count = 0;
            }
            if (pause)
                let_happen(harness, &step);
            burst[count++] = fuzz_receive(&step, i);
        }
    }
    hg_classify(&harness->worker, burst, count, true);
    hg_worker_release_all(&harness->worker);

    for (unsigned group = 0; group < harness->config->group_count; group++)
        fuzz_check(harness_accounted(harness, group) == received);
    fuzz_check(fuzz_buffers_in_use() == 0 && harness_buffers_in_use() == 0);
    hg_snapshot_free(harness->snapshot);
    harness->snapshot = NULL;
}
