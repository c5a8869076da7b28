/* Mirrored frames, through the parser and a worker. Input: three bytes of options, then steps. */
#include "confine.h"
#include "rig.h"
#include "steps.h"

enum event { NOTHING, FIRST_DOWN, SECOND_DRAINS, SWEEP };

static struct rig *rigs[3];

void fuzz_set_up(void)
{
    fuzz_write_text("list", "198.51.100.0/24\n2001:db8:1::/48\n");
    fuzz_write_text("tuples",
                    "pass host 10.0.0.9\ndrop dport 5000-5100\ndrop from fd00::7\ndrop host list list\n");
    fuzz_write_text("frames", "drop vlan 30\ndrop ethertype 0x88cc\ndrop from 02:00:00:00:00:07 proto udp\n"
                              "drop vlan 5 host 10.0.0.3\ndrop bpf \"udp and len > 1200\"\n");
    fuzz_write_text("groups", "groups:\n"
                              "  a: {sensors: ['ring:a,count=3'], rules: frames}\n"
                              "  b: {sensors: ['ring:b,count=2'], key: mac, rules: tuples}\n"
                              "  c: {sensors: ['vxlan:10.9.0.1,mac=02:00:00:00:00:09,src=10.9.0.2']}\n");
    rigs[0] = rig_create("--flows 16 -s ring:a,count=3 --rules tuples");
    rigs[1] = rig_create("--flows 16 -s ring:a,count=3 --rules frames --rules tuples");
    rigs[2] = rig_create("--flows 16 -o 1 -c groups --rules tuples");
}

static void publish(struct rig *rig, enum hg_link link)
{
    hg_snapshot_free(rig->snapshot);
    rig->worker.snapshot = rig->snapshot =
        hg_snapshot_create(&(struct hg_snapshot_parts){.config = rig->config,
                                                       .policy = rig->policy,
                                                       .link = link,
                                                       .seats = rig->seats,
                                                       .slots = rig->config->sensor_count});
}

/* A new rig would take a hundred times as long. A datagram's entry is cleared when it is entered. */
static void renew_worker(struct rig *rig)
{
    struct hg_worker *worker = &rig->worker;
    struct hg_post post = worker->post;
    struct hg_error error;
    hg_worker_free(worker);
    memset(worker, 0, offsetof(struct hg_worker, datagrams.entries));
    memset(&worker->largest, 0, sizeof worker->largest);
    memset(rig->tallies, 0, sizeof rig->tallies);
    rig->seats[0].down = rig->seats[1].draining = false;
    fuzz_check(hg_worker_init(worker, &post, rig->config, &error) == 0);
}

static struct rig *choose_options(struct fuzz_bytes *input)
{
    uint8_t base = fuzz_byte(input), switches = fuzz_byte(input), key = fuzz_byte(input);
    struct rig *rig = rigs[base % RTE_DIM(rigs)];
    struct hg_group_config *group = &rig->config->groups[0];
    rig->config->inner = !(switches & 1);
    rig->config->dedup = switches & 2 ? 100 * HG_MICROSECOND : 0;
    group->key = key % HG_KEY_COUNT;
    group->placement = switches & 4 ? HG_PLACE_BALANCED : HG_PLACE_HASH;
    group->shunt_after = switches & 8 ? 2 : 0;
    group->trim = (struct hg_trim){switches & 16 ? 64 : 0, switches & 32, switches & 64};
    renew_worker(rig);
    publish(rig, base / RTE_DIM(rigs) % (HG_LINK_LOOPBACK + 1));
    return rig;
}

static bool same_tuple(const struct hg_tuple *a, const struct hg_tuple *b)
{
    return a->width == b->width && (!a->width || a->addresses == b->addresses) && a->ports == b->ports &&
           a->protocol == b->protocol && a->tcp_flags == b->tcp_flags && a->has_ports == b->has_ports;
}

/* On the heap, where ASan sees every byte outside the frame. The short ways must agree with the long one. */
static void parse_alone(const struct hg_parser *parser, struct fuzz_bytes frame)
{
    uint8_t *bytes = fuzz_copy(frame);
    uint32_t length = (uint32_t)frame.size;
    struct hg_packet quick, thorough;
    struct hg_tuple plain;
    hg_parse(parser, bytes, length, &quick);
    hg_parse_thoroughly(parser, bytes, length, &thorough);
    fuzz_check(same_tuple(&quick.flow, &thorough.flow) && same_tuple(&quick.judged, &thorough.judged));
    fuzz_check(quick.traits == thorough.traits && quick.fragment_count == thorough.fragment_count);
    fuzz_check(quick.judged_start == thorough.judged_start && quick.judged_end == thorough.judged_end);
    fuzz_check(quick.judged_start <= quick.judged_end && quick.judged_end <= length);
    fuzz_check(quick.carried_start <= quick.carried_end && quick.carried_end <= length);
    if (parser->link == HG_LINK_ETHERNET && hg_parse_plain(bytes, length, &plain))
        fuzz_check(same_tuple(&plain, &thorough.flow) && !(thorough.traits & ~HG_PAYLOAD));

    hg_fingerprint(&rigs[0]->worker.post.secret, bytes, &quick);
    struct hg_trimmed left =
        hg_trim_frame(&(struct hg_trim){0, true, true}, parser->link, bytes, length, &quick);
    fuzz_check(left.start <= length && left.length <= length - left.start);
    free(bytes);
}

static void let_happen(struct rig *rig, const struct fuzz_step *step)
{
    hg_worker_advance(&rig->worker, rig->worker.now + step->wait);
    rig->seats[0].down ^= step->event == FIRST_DOWN;
    rig->seats[1].draining ^= step->event == SECOND_DRAINS;
    if (step->event == FIRST_DOWN || step->event == SECOND_DRAINS)
        publish(rig, rig->snapshot->parser.link);
    if (step->event == SWEEP)
        hg_worker_sweep(&rig->worker, UINT16_MAX);
}

void fuzz_run(struct fuzz_bytes input)
{
    struct rig *rig = choose_options(&input);
    struct rte_mbuf *burst[HG_BURST];
    unsigned count = 0, received = 0;
    while (input.size && received < FUZZ_MOST_FRAMES) {
        struct fuzz_step step = fuzz_step(&input);
        parse_alone(&rig->snapshot->parser, step.frame);
        for (unsigned i = 0; i <= step.repeats && received < FUZZ_MOST_FRAMES; i++, received++) {
            bool pause = i == 0 && (step.wait || step.event);
            if (pause || count == HG_BURST) {
                hg_work(&rig->worker, burst, count, true);
                count = 0;
            }
            if (pause)
                let_happen(rig, &step);
            burst[count++] = fuzz_receive(&step, i);
        }
    }
    hg_work(&rig->worker, burst, count, true);
    hg_worker_release_all(&rig->worker);

    for (unsigned group = 0; group < rig->config->group_count; group++)
        fuzz_check(rig_accounted(rig, group) == received);
    fuzz_check(fuzz_buffers_in_use() == 0 && rig_buffers_in_use() == 0);
    hg_snapshot_free(rig->snapshot);
    rig->snapshot = NULL;
}
