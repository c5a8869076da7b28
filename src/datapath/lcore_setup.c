#include "datapath/lcore_setup.h"

#include <stdlib.h>

#include "base/memory.h"
#include "buffer/rings.h"
#include "datapath/buffer_budget.h"
#include "datapath/lcore.h"
#include "datapath/side_tables.h"
#include "eal/cpus.h"
#include "flow/capacity.h"

#define CONTROL_SLOTS 1024

/* Spinning harms nobody only on isolated CPUs that no other lcore shares. */
static bool has_cpus_to_itself(unsigned id, const rte_cpuset_t *isolated)
{
    rte_cpuset_t own = rte_lcore_cpuset(id), common;
    CPU_AND(&common, &own, isolated);
    bool alone = CPU_EQUAL(&common, &own);
    unsigned other;
    RTE_LCORE_FOREACH (other) {
        rte_cpuset_t theirs = rte_lcore_cpuset(other);
        CPU_AND(&common, &own, &theirs);
        alone &= other == id || CPU_COUNT(&common) == 0;
    }
    return alone;
}

static struct rte_ring *make_ring(const char *kind, unsigned number, unsigned slots, int socket,
                                  struct hg_error *error)
{
    char name[RTE_RING_NAMESIZE];
    snprintf(name, sizeof name, "hg.%s%u", kind, number);
    return hg_ring_create(name, slots, socket, RING_F_SC_DEQ, error);
}

/* In a daemon, queue n of every input goes to one lcore. An agent deals out its inputs. */
static void assign_rx_queues(struct hg_dataplane *dataplane, struct hg_lcore *lcore,
                             const struct hg_dataplane_conf *conf)
{
    struct hg_receiver *receiver = &lcore->receiver;
    unsigned rx_lcores = dataplane->reading_lcores;
    receiver->dropped = lcore->stats.dropped;
    HG_FOR_EACH_INPUT (port, &dataplane->ports) {
        for (unsigned queue = 0; queue < port->rx_queues; queue++) {
            unsigned input = (unsigned)(port - dataplane->ports.all), inputs = dataplane->ports.input_count;
            unsigned reader = conf->is_agent ? hg_roles_agent_reader(&dataplane->roles, inputs, input, queue)
                                             : queue % rx_lcores;
            if (reader != lcore->index)
                continue;
            receiver->queues =
                hg_need(reallocarray(receiver->queues, receiver->queue_count + 1, sizeof *receiver->queues));
            receiver->queues[receiver->queue_count++] = (struct hg_input_queue){
                port, (uint16_t)queue, &lcore->stats.received[port - dataplane->ports.all]};
        }
    }
    receiver->only_passes_on =
        dataplane->roles.pipeline && !conf->is_agent && dataplane->ports.input_count == 1;
    if (receiver->queue_count && hg_dataplane_has_strays(dataplane))
        receiver->strays = hg_strays_create(lcore, receiver->queues[0].port);
    if (receiver->queue_count && receiver->queues[0].port != receiver->queues[receiver->queue_count - 1].port)
        hg_receiver_keep_order(receiver, &dataplane->secret, &lcore->stats.order);
    if (!conf->is_agent || !receiver->queue_count)
        return;
    receiver->unwrapper = hg_need(calloc(1, sizeof *receiver->unwrapper));
    receiver->unwrapper->pools = dataplane->ports.all[0].pools;
    receiver->unwrapper->probes = dataplane->probes;
    receiver->unwrapper->ethertype = conf->ethertype;
    receiver->unwrapper->stats = &lcore->stats.wire;
    receiver->unwrapper->dropped = lcore->stats.dropped;
}

static void set_next_hop(struct hg_lcore *lcore, unsigned destination, unsigned tx)
{
    unsigned tx_lcore = lcore->dataplane->roles.first_tx + tx;
    lcore->next_hop_of[destination] =
        (uint16_t)(tx_lcore == lcore->index ? destination : HG_DESTINATIONS + tx_lcore);
}

/*
 * Each TX queue of a port is written by one TX lcore. Each port starts at a different lcore, so that ports
 * with few queues do not all load the first one.
 */
void hg_assign_output(struct hg_lcore *lcore, const struct hg_port *port)
{
    const struct hg_roles *roles = &lcore->dataplane->roles;
    const struct hg_port_table *ports = &lcore->dataplane->ports;
    bool sends = hg_roles_is_tx(roles, lcore->index);
    unsigned first = ((unsigned)(port - ports->all) - ports->input_count) % roles->tx_lcores;
    unsigned turn =
        sends ? (lcore->index - roles->first_tx + roles->tx_lcores - first) % roles->tx_lcores : lcore->index;
    unsigned queue = turn % port->tx_queues;
    set_next_hop(lcore, HG_PORT_DESTINATIONS + port->id, (first + queue) % roles->tx_lcores);
    if (!sends || queue != turn)
        return;
    struct hg_txq *txq = hg_zeroed(sizeof *txq);
    txq->port = port->id;
    txq->queue = (uint16_t)queue;
    lcore->urgent[lcore->txq_count] = queue == 0 ? port->urgent : NULL;
    lcore->txqs[lcore->txq_count] = lcore->txq_of_port[port->id] = txq;
    lcore->txq_count++;
}

static void assign_destinations(struct hg_dataplane *dataplane, struct hg_lcore *lcore)
{
    const struct hg_roles *roles = &dataplane->roles;
    bool sends = hg_roles_is_tx(roles, lcore->index);
    lcore->gathered.locks = hg_roles_share_slots(roles) ? dataplane->slot_locks : NULL;
    for (unsigned slot = 0; slot < HG_MAX_SENSORS; slot++)
        set_next_hop(lcore, slot, lcore->gathered.locks ? lcore->index : slot % roles->tx_lcores);
    lcore->only_next_hop = !sends && roles->tx_lcores == 1 ? lcore->next_hop_of[0] : -1;
    HG_FOR_EACH_OUTPUT (port, &dataplane->ports)
        hg_assign_output(lcore, port);
}

/* By what the inputs are capable of, since their links may not be up yet. */
static uint32_t default_flows(struct hg_dataplane *dataplane)
{
    uint64_t megabits = 0;
    HG_FOR_EACH_INPUT (input, &dataplane->ports)
        megabits += hg_port_top_speed(input);
    return hg_default_capacity(megabits, hg_memory_at_hand());
}

/* Each of several workers gets a quarter more than its share, since host pairs never spread evenly. */
static uint32_t flows_per_worker(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf)
{
    uint32_t flows = conf->flows.capacity ? conf->flows.capacity : default_flows(dataplane);
    unsigned workers = dataplane->roles.workers;
    return workers == 1 ? flows : (flows + flows / 4 + workers - 1) / workers;
}

static int create_rings(struct hg_dataplane *dataplane, struct hg_lcore *lcore, int socket,
                        struct hg_error *error)
{
    const struct hg_roles *roles = &dataplane->roles;
    bool gets_fragments = lcore->index < roles->rx_lcores && (roles->rx_lcores > 1 || roles->workers > 1);
    if (roles->lcores > 1 && (hg_roles_is_worker(roles, lcore->index) || gets_fragments) &&
        !(dataplane->inboxes[lcore->index] =
              make_ring("inbox", lcore->index, HG_LCORE_RING_SLOTS, socket, error)))
        return -1;
    if (roles->lcores > 1 && hg_roles_is_tx(roles, lcore->index) &&
        !(dataplane->outboxes[lcore->index] =
              make_ring("outbox", lcore->index, HG_LCORE_RING_SLOTS, socket, error)))
        return -1;
    if (lcore->receiver.strays && !(dataplane->stray_rings[lcore->index] = make_ring(
                                        "strays", lcore->index, HG_LCORE_RING_SLOTS, socket, error)))
        return -1;
    return 0;
}

static int create_lcore(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf, unsigned index,
                        struct hg_error *error)
{
    const struct hg_roles *roles = &dataplane->roles;
    int socket = (int)rte_lcore_to_socket_id(dataplane->lcore_info[index].id);
    struct hg_lcore *lcore = dataplane->lcores[index] = hg_zeroed(sizeof *lcore);
    lcore->dataplane = dataplane;
    lcore->index = index;
    dataplane->lcore_info[index].stats = &lcore->stats;
    /* All producers together must fit above a ring's watermark, and half of that room is for their bursts. */
    lcore->outgoing_limit =
        RTE_MIN(HG_LCORE_RING_BATCH, (HG_LCORE_RING_SLOTS - HG_LCORE_RING_WATERMARK) / 2 / roles->lcores);
    lcore->tx.sensor_stats = lcore->stats.sensors;
    lcore->tx.pools = hg_budget_pools_near(dataplane, socket);
    lcore->tx.shares_queues = hg_roles_share_slots(roles);
    lcore->tx.stream = (uint16_t)index;
    lcore->tx.id_step = (uint16_t)rte_align32pow2(roles->lcores);
    lcore->tx.parking = hg_parking_create();
    lcore->tx.recorder = &lcore->recorder;
    lcore->recorder.secret = dataplane->secret;
    lcore->recorder.lcore = index;
    assign_rx_queues(dataplane, lcore, conf);
    assign_destinations(dataplane, lcore);
    rte_rcu_qsbr_thread_register(dataplane->rcu, index);
    rte_rcu_qsbr_thread_online(dataplane->rcu, index);

    struct hg_worker_conf worker = {
        .index = index,
        .secret = dataplane->secret,
        .pools = lcore->tx.pools,
        .steering = roles->workers > 1 ? &dataplane->steering : NULL,
        .flows = conf->flows,
        .stats = &lcore->stats,
        .recorder = &lcore->recorder,
        .emit = hg_transmit,
        .hand_over = hg_hand_over,
        .context = lcore,
    };
    worker.flows.capacity = hg_roles_is_worker(roles, index) ? flows_per_worker(dataplane, conf) : 0;
    return create_rings(dataplane, lcore, socket, error) ? -1
                                                         : hg_worker_init(&lcore->worker, &worker, error);
}

int hg_dataplane_reserve_side_tables(const struct hg_dataplane *dataplane, const struct hg_snapshot *snapshot,
                                     struct hg_error *error)
{
    const struct hg_roles *roles = &dataplane->roles;
    for (unsigned i = roles->first_worker; i < roles->first_worker + roles->workers; i++)
        if (hg_reserve_side_tables(&dataplane->lcores[i]->worker.flows, snapshot, error))
            return -1;
    return 0;
}

int hg_create_urgent_ring(struct hg_port *port, struct hg_error *error)
{
    port->urgent = make_ring("urgent", port->id, CONTROL_SLOTS, port->socket, error);
    return port->urgent ? 0 : -1;
}

void hg_dataplane_set_idle(struct hg_dataplane *dataplane, enum hg_idle idle)
{
    rte_cpuset_t isolated = hg_isolated_cpus();
    for (struct hg_lcore_info *lcore = dataplane->lcore_info;
         lcore < dataplane->lcore_info + dataplane->roles.lcores; lcore++)
        lcore->spins = idle == HG_IDLE_AUTO ? has_cpus_to_itself(lcore->id, &isolated) : idle == HG_IDLE_SPIN;
}

int hg_lcores_create(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf,
                     struct hg_error *error)
{
    const struct hg_roles *roles = &dataplane->roles;
    if (hg_check_capacity(conf->flows.capacity, hg_memory_at_hand(), error))
        return -1;
    dataplane->clock = hg_clock_make();
    dataplane->rcu = hg_zeroed(rte_rcu_qsbr_get_memsize(RTE_MAX_LCORE));
    rte_rcu_qsbr_init(dataplane->rcu, RTE_MAX_LCORE);
    hg_steering_init(&dataplane->steering, dataplane->spread, roles->rx_lcores, roles->first_worker,
                     roles->workers);
    dataplane->steering.fragments_stay = !conf->is_agent && dataplane->ports.all[0].interface;

    if (!(dataplane->probes = make_ring("probes", 0, CONTROL_SLOTS, dataplane->ports.all[0].socket, error)))
        return -1;
    HG_FOR_EACH_OUTPUT (port, &dataplane->ports)
        if (hg_create_urgent_ring(port, error))
            return -1;

    unsigned id = rte_lcore_count() == 1 ? rte_get_main_lcore() : rte_get_next_lcore(-1u, true, false);
    for (unsigned index = 0; index < roles->lcores; index++, id = rte_get_next_lcore(id, true, false)) {
        dataplane->lcore_info[index].id = id;
        if (create_lcore(dataplane, conf, index, error))
            return -1;
    }
    hg_dataplane_set_idle(dataplane, conf->idle);
    return 0;
}

void hg_lcores_destroy(struct hg_dataplane *dataplane)
{
    for (unsigned index = 0; index < dataplane->roles.lcores && dataplane->lcores[index]; index++) {
        struct hg_lcore *lcore = dataplane->lcores[index];
        hg_worker_free(&lcore->worker);
        for (unsigned i = 0; i < lcore->txq_count; i++)
            hg_release_zeroed(lcore->txqs[i], sizeof(struct hg_txq));
        hg_parking_free(lcore->tx.parking);
        hg_order_destroy(lcore->receiver.order);
        free(lcore->receiver.strays);
        free(lcore->receiver.unwrapper);
        free(lcore->receiver.queues);
        hg_release_zeroed(lcore, sizeof *lcore);
    }
    if (dataplane->rcu)
        hg_release_zeroed(dataplane->rcu, rte_rcu_qsbr_get_memsize(RTE_MAX_LCORE));
}
