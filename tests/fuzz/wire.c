/* What an agent receives, and what a daemon hears back. Input: steps. */
#include <endian.h>

#include "control/agent_health.h"
#include "service.h"
#include "steps.h"
#include "wire.h"
#include "wire/answerer.h"
#include "wire/control_frame.h"
#include "wire/unwrap.h"

static struct hg_control *agent;
static struct rte_ring *answers;
static struct hg_unwrapper unwrapper;
static struct hg_path path;

/* What one input has sent to the agent, and what has come of it. */
static struct counts {
    uint64_t probes, later_pieces;
    uint64_t frames; /* all the rest, in which a frame's first piece stands for the frame */
    uint64_t answered, kept, dropped;
} counts;

void fuzz_set_up(void)
{
    agent = fuzz_service(HG_AGENT, "ring: a,count=2", &answers);
    memcpy(agent->dataplane->ports.all[0].mac, fuzz_agent_mac, HG_MAC);
}

static void hear(const uint8_t *frame, size_t length)
{
    if (hg_control_frame_type(frame, length) != HG_WIRE_ANSWER)
        return;
    uint64_t lost = path.lost;
    hg_path_take_answer(&path, (const void *)frame, 0);
    fuzz_check(path.lost >= lost && path.mtu >= HG_DEFAULT_MTU && path.mtu <= HG_MAX_FRAME);
}

static void probe(unsigned rounds)
{
    for (unsigned lengths[2]; rounds--;) {
        unsigned count = hg_path_next_round(&path, FUZZ_PORT_MTU, lengths);
        fuzz_check(lengths[0] <= FUZZ_PORT_MTU && lengths[count - 1] <= FUZZ_PORT_MTU);
    }
}

static void answer(void)
{
    if (hg_answer_daemons(agent, HG_WIRE_READY, unwrapper.now))
        hg_publish(agent);
    hg_free_retired_snapshots(agent);
    for (void *frame; rte_ring_dequeue(answers, &frame) == 0; rte_pktmbuf_free(frame)) {
        uint16_t length = rte_pktmbuf_data_len((struct rte_mbuf *)frame);
        fuzz_check(hg_control_frame_type(hg_bytes(frame), length) == HG_WIRE_ANSWER);
        counts.answered += ((const struct hg_wire_answer *)hg_bytes(frame))->probe_length != 0;
        hear(hg_bytes(frame), length);
    }
    fuzz_check(counts.answered == counts.probes);
}

static void unwrap(struct rte_mbuf *burst[], unsigned count)
{
    static uint8_t sink[HG_MAX_FRAME];
    struct hg_unwrapped unwrapped = hg_unwrap(&unwrapper, fuzz_agent_mac, burst, count);
    count = unwrapped.kept;
    counts.kept += unwrapped.kept;
    counts.dropped += unwrapped.dropped;
    for (unsigned i = 0; i < count; i++) {
        fuzz_check(burst[i]->pkt_len == burst[i]->data_len && burst[i]->data_len <= HG_MAX_FRAME);
        fuzz_check(burst[i]->data_len && burst[i]->data_off + burst[i]->data_len <= burst[i]->buf_len);
        memcpy(sink, hg_bytes(burst[i]), burst[i]->data_len);
        __asm__ volatile("" : : "r"(sink) : "memory"); /* so that the copy is made */
    }
    rte_pktmbuf_free_bulk(burst, count);
    answer();
}

static void count_sent(const struct rte_mbuf *frame)
{
    const struct hg_wire_ethernet *header = (const void *)hg_bytes(frame);
    enum hg_wire_type type = hg_control_frame_type(hg_bytes(frame), frame->data_len);
    bool for_agent = type && be16toh(header->type) == unwrapper.ethertype + 1 &&
                     memcmp(header->destination, fuzz_agent_mac, HG_MAC) == 0;
    if (for_agent && type == HG_WIRE_PROBE)
        counts.probes++;
    else if (for_agent && type == HG_WIRE_PIECE && ((const struct hg_wire_piece *)header)->offset)
        counts.later_pieces++;
    else
        counts.frames++;
}

static struct rte_mbuf *receive(const struct fuzz_step *step, unsigned repeat)
{
    struct rte_mbuf *frame = fuzz_receive(step, repeat);
    const struct hg_wire_piece *piece = (const void *)hg_bytes(frame);
    count_sent(frame);
    hear(hg_bytes(frame), frame->data_len);
    if (hg_control_frame_type(hg_bytes(frame), frame->data_len) == HG_WIRE_PIECE && !piece->offset)
        fuzz_allow_append(frame, be16toh(piece->total));
    return frame;
}

void fuzz_run(struct fuzz_bytes input)
{
    const struct hg_pools pools = agent->dataplane->ports.all[0].pools;
    uint64_t dropped[HG_INPUT_DROP_COUNT] = {0};
    static struct hg_wire_stats daemons;
    daemons = (struct hg_wire_stats){0};
    unwrapper = (struct hg_unwrapper){.pools = pools,
                                      .probes = agent->dataplane->probes,
                                      .ethertype = agent->config->ethertype,
                                      .now = HG_SECOND,
                                      .stats = &daemons,
                                      .dropped = dropped};
    free(agent->answerer);
    agent->answerer = hg_answerer_create((struct hg_answerer_conf){.ports = &agent->dataplane->ports,
                                                                   .probes = unwrapper.probes,
                                                                   .arrived = {{&daemons}, {&daemons}},
                                                                   .ethertype = unwrapper.ethertype});
    hg_path_init(&path);
    path.session = FUZZ_SESSION;

    struct rte_mbuf *burst[HG_BURST];
    uint64_t count = 0, received = 0;
    counts = (struct counts){0};
    while (input.size && received < FUZZ_MOST_FRAMES) {
        struct fuzz_step step = fuzz_step(&input);
        probe(step.event);
        for (unsigned i = 0; i <= step.repeats && received < FUZZ_MOST_FRAMES; i++, received++) {
            if ((i == 0 && step.wait) || count == HG_BURST) {
                unwrap(burst, count);
                count = 0;
                counts.dropped += hg_unwrapper_expire(&unwrapper, unwrapper.now += step.wait);
            }
            burst[count++] = receive(&step, i);
        }
    }
    unwrap(burst, count);
    counts.dropped += hg_unwrapper_expire(&unwrapper, UINT64_MAX);

    uint64_t under_reasons = 0;
    for (unsigned reason = 0; reason < HG_INPUT_DROP_COUNT; reason++)
        under_reasons += dropped[reason];
    fuzz_check(under_reasons == counts.dropped);
    /* Every frame comes out or is counted. A later piece adds a drop only if its first piece is missing. */
    uint64_t accounted = counts.kept + counts.dropped;
    fuzz_check(accounted >= counts.frames && accounted <= counts.frames + counts.later_pieces);
    fuzz_check(!unwrapper.joining && fuzz_buffers_in_use() == 0);
    fuzz_check(rte_mempool_full(pools.plain) && rte_mempool_full(pools.jumbo));
}
