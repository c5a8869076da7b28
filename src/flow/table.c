#include "flow/table.h"

#include <rte_malloc.h>

#define BRIEF_TIMEOUT 30u
#define EVICTION_REACH 16
#define BOTH_FINS (3u * HG_FLOW_FIN)

static uint32_t lines_for(uint32_t capacity)
{
    return capacity + HG_MAX_GUESTS;
}

size_t hg_flows_bytes(struct hg_flow_options options)
{
    return (size_t)2 * lines_for(options.capacity) *
           (sizeof(struct hg_flow) + options.extra_words * sizeof(uint32_t));
}

int hg_flows_init(struct hg_flows *flows, struct hg_flow_options options, int socket, struct hg_error *error)
{
    *flows = (struct hg_flows){
        .slots = rte_zmalloc_socket("flows", hg_flows_bytes(options), RTE_CACHE_LINE_SIZE, socket),
        .lines = lines_for(options.capacity),
        .capacity = options.capacity,
        .extra_words = options.extra_words,
        .group_count = options.group_count,
        .brief_timeout = RTE_MIN(BRIEF_TIMEOUT, options.timeout),
        .timeout = options.timeout,
    };
    if (!flows->slots)
        return hg_fail(error,
                       "no room for a table of %u connections, which takes %zu MB of hugepages; reserve more "
                       "in /proc/sys/vm/nr_hugepages, or lower --flows",
                       options.capacity, (hg_flows_bytes(options) >> 20) + 1);
    flows->extras = (uint32_t *)(flows->slots + (size_t)2 * flows->lines);
    return 0;
}

void hg_flows_free(struct hg_flows *flows)
{
    rte_free(flows->slots);
}

void hg_flows_set_time(struct hg_flows *flows, uint64_t seconds)
{
    uint32_t now = seconds & HG_FLOW_SECONDS, passed = (now - flows->now) & HG_FLOW_SECONDS;
    flows->crowded_for -= RTE_MIN(passed, flows->crowded_for);
    flows->now = now;
}

static struct hg_flow *after(const struct hg_flows *flows, struct hg_flow *slot)
{
    return ++slot == flows->slots + (size_t)2 * flows->lines ? flows->slots : slot;
}

/* The entry with this signature, or the empty slot where it belongs. */
static struct hg_flow *probe(const struct hg_flows *flows, uint64_t signature)
{
    struct hg_flow *slot = hg_flows_home(flows, signature);
    while (slot->signature != signature && slot->signature)
        slot = after(flows, slot);
    return slot;
}

static bool is_established(const struct hg_flow *flow)
{
    return flow->packets >= HG_ESTABLISHED;
}

static bool is_closed(const struct hg_flow *flow)
{
    return (flow->stamp & HG_FLOW_RESET) || (flow->stamp & BOTH_FINS) == BOTH_FINS;
}

static bool has_expired(const struct hg_flows *flows, const struct hg_flow *flow)
{
    /* A reset keeps the long timeout, because one forged packet is enough for it. */
    bool lasting = is_established(flow) && (flow->stamp & BOTH_FINS) != BOTH_FINS;
    return hg_flow_silence(flows, flow) > (lasting ? flows->timeout : flows->brief_timeout);
}

const struct hg_flow *hg_flows_find(const struct hg_flows *flows, uint64_t signature)
{
    const struct hg_flow *flow = probe(flows, signature);
    return flow->signature && !has_expired(flows, flow) ? flow : NULL;
}

struct hg_flow *hg_flows_enter(struct hg_flows *flows, uint64_t signature, bool *fresh)
{
    struct hg_flow *flow = probe(flows, signature);
    *fresh = !flow->signature || has_expired(flows, flow);
    if (!flow->signature && ++flows->counts.active > flows->capacity) {
        flows->guests[flows->guest_count++] = signature;
        flow->stamp = HG_FLOW_GUEST;
    }
    if (*fresh) {
        *flow =
            (struct hg_flow){.signature = signature, .stamp = flow->stamp & (HG_FLOW_GUEST | HG_FLOW_ANCHOR)};
        if (flows->extra_words)
            memset(hg_flow_extras(flows, flow), 0, flows->extra_words * sizeof(uint32_t));
        flows->counts.created++;
    }
    flow->stamp = (flow->stamp & ~HG_FLOW_SECONDS) | flows->now;
    return flow;
}

struct hg_flow *hg_flows_anchor(struct hg_flows *flows, uint64_t signature, bool established, bool *fresh)
{
    struct hg_flow *anchor = hg_flows_enter(flows, signature, fresh);
    flows->counts.created -= *fresh;
    flows->counts.anchors += !(anchor->stamp & HG_FLOW_ANCHOR);
    anchor->stamp |= HG_FLOW_ANCHOR;
    if (established)
        anchor->packets = HG_ESTABLISHED;
    return anchor;
}

/*
 * A SYN may be a new connection on the same ports, or a forgery inside the old one. Counting afresh only
 * shows the sensor more, so that is safe either way; the sensors and the hold on the table are kept.
 */
static bool reopen(struct hg_flows *flows, struct hg_flow *flow)
{
    bool had_closed = (flow->stamp & BOTH_FINS) == BOTH_FINS;
    flows->counts.created += had_closed;
    flow->packets = RTE_MIN(flow->packets, (uint32_t)HG_ESTABLISHED);
    flow->stamp &= ~(BOTH_FINS | HG_FLOW_RESET);
    if (flows->extra_words)
        hg_flow_extras(flows, flow)[HG_EXTRA_PAYLOADS] = 0;
    return had_closed;
}

bool hg_flow_advance(struct hg_flows *flows, struct hg_flow *flow, unsigned direction, uint8_t tcp_flags)
{
    if (tcp_flags & HG_TCP_SYN)
        return reopen(flows, flow);
    /* Step back a whole number of milestones, long before the count could wrap. */
    if (++flow->packets > UINT32_MAX - 1024)
        flow->packets -= 1024;
    if (tcp_flags & HG_TCP_RST)
        flow->stamp |= HG_FLOW_RESET;
    else if (tcp_flags & HG_TCP_FIN)
        flow->stamp |= (uint32_t)HG_FLOW_FIN << direction;
    else if (hg_flow_at_milestone(flow->packets))
        flow->stamp &= ~(BOTH_FINS | HG_FLOW_RESET); /* it goes on, so they were forged or are old */
    else
        flow->stamp &= ~(uint32_t)HG_FLOW_RESET;
    return false;
}

/* Closes the gap with later entries of the run, so that a probe can stop at the first empty slot. */
static void vacate(struct hg_flows *flows, struct hg_flow *gap)
{
    flows->counts.active--;
    flows->counts.anchors -= (gap->stamp & HG_FLOW_ANCHOR) != 0;
    for (struct hg_flow *flow = after(flows, gap); flow->signature; flow = after(flows, flow)) {
        const struct hg_flow *home = hg_flows_home(flows, flow->signature);
        bool home_past_gap = gap < flow ? gap < home && home <= flow : gap < home || home <= flow;
        if (home_past_gap)
            continue;
        *gap = *flow;
        if (flows->extra_words)
            memcpy(hg_flow_extras(flows, gap), hg_flow_extras(flows, flow),
                   flows->extra_words * sizeof(uint32_t));
        gap = flow;
    }
    *gap = (struct hg_flow){0};
}

static bool is_over(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return has_expired(flows, flow) ||
           (is_closed(flow) && hg_flow_silence(flows, flow) > flows->brief_timeout);
}

/* Near the guest: a connection that is over, or else the oldest that was never established. */
static struct hg_flow *find_spare(const struct hg_flows *flows, uint64_t guest)
{
    struct hg_flow *slot = hg_flows_home(flows, guest), *oldest = NULL;
    /* A small table is mostly gaps, so reach counts entries. */
    for (unsigned seen = 0, steps = 0; seen < EVICTION_REACH / 2 && steps < 4 * EVICTION_REACH; steps++) {
        if (slot->signature && !(slot->stamp & HG_FLOW_GUEST)) {
            if (is_over(flows, slot))
                return slot;
            if (!is_established(slot) &&
                (!oldest || hg_flow_silence(flows, slot) > hg_flow_silence(flows, oldest)))
                oldest = slot;
            seen += oldest ? 2 : 1;
        }
        slot = after(flows, slot);
    }
    return oldest;
}

void hg_flows_settle(struct hg_flows *flows)
{
    for (unsigned i = 0; i < flows->guest_count; i++) {
        struct hg_flow *guest = probe(flows, flows->guests[i]), *spare = find_spare(flows, flows->guests[i]);
        if (!spare || !is_over(flows, spare)) {
            flows->crowded_for = flows->brief_timeout;
            flows->counts.evicted += spare != NULL;
            flows->counts.untracked += spare == NULL;
        }
        guest->stamp &= ~(uint32_t)HG_FLOW_GUEST;
        vacate(flows, spare ? spare : guest);
    }
    flows->guest_count = 0;
}

/* Stored verdicts are numbered on and on, and must be gone before the numbers come round again. */
static void forget_old(uint32_t *verdicts, unsigned count, uint32_t oldest)
{
    for (unsigned i = 0; i < count; i++)
        if (verdicts[i] && (int32_t)(verdicts[i] - oldest) < 0)
            verdicts[i] = 0;
}

static bool reaches_a_sensor(const struct hg_flow *flow)
{
    bool passed =
        (flow->verdicts[0] && !(flow->verdicts[0] & 1)) || (flow->verdicts[1] && !(flow->verdicts[1] & 1));
    return !(flow->stamp & HG_FLOW_ANCHOR) && !is_closed(flow) &&
           (passed || !(flow->verdicts[0] | flow->verdicts[1]));
}

static void visit(struct hg_flows *flows, struct hg_flow *flow, uint32_t oldest_verdict)
{
    while (flow->signature && has_expired(flows, flow))
        vacate(flows, flow);
    if (!flow->signature)
        return;
    forget_old(flow->verdicts, 2, oldest_verdict);
    if (flows->extra_words > HG_EXTRA_VERDICTS)
        forget_old(hg_flow_extras(flows, flow) + HG_EXTRA_VERDICTS, flows->extra_words - HG_EXTRA_VERDICTS,
                   oldest_verdict);
    if (reaches_a_sensor(flow))
        for (unsigned group = 0; group < flows->group_count; group++)
            flows->counting[flow->sensors[group]]++;
}

void hg_flows_sweep(struct hg_flows *flows, uint32_t slots, uint32_t oldest_verdict)
{
    uint32_t all = 2 * (uint32_t)flows->lines,
             end = flows->counts.active ? RTE_MIN(flows->hand + slots, all) : all;
    for (uint32_t at = flows->hand; at < end && flows->counts.active; at++)
        if (flows->slots[at].signature)
            visit(flows, &flows->slots[at], oldest_verdict);
    flows->hand = end;
    if (end < all)
        return;
    memcpy(flows->counts.connections, flows->counting, sizeof flows->counting);
    memset(flows->counting, 0, sizeof flows->counting);
    flows->hand = 0;
    flows->counts.census++;
}
