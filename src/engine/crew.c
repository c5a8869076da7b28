#include "engine/crew.h"

#include <stdlib.h>

#include <rte_errno.h>

#include "base/memory.h"
#include "engine/budget.h"

static rte_cpuset_t isolated_cpus(void)
{
    rte_cpuset_t cpus;
    CPU_ZERO(&cpus);
    char list[1024] = "";
    FILE *file = fopen("/sys/devices/system/cpu/isolated", "re");
    if (file && !fgets(list, sizeof list, file))
        *list = '\0';
    if (file)
        fclose(file);
    for (char *rest = list, *range; (range = strsep(&rest, ",\n")) && *range;) {
        unsigned long cpu = strtoul(range, &range, 10),
                      last = *range == '-' ? strtoul(range + 1, NULL, 10) : cpu;
        for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}

/* Spinning harms nobody only on isolated CPUs that no other lcore shares. */
static bool has_cpus_to_itself(unsigned id)
{
    rte_cpuset_t own = rte_lcore_cpuset(id), isolated = isolated_cpus(), common;
    CPU_AND(&common, &own, &isolated);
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
    struct rte_ring *ring = rte_ring_create(name, slots, socket, RING_F_SC_DEQ);
    if (!ring)
        hg_error_set(error, HG_FAILED, "cannot make the ring %s (%s); reserve more hugepages", name,
                     rte_strerror(rte_errno));
    return ring;
}

/* Queue n of every input goes to one lcore. An agent's all go to the first, which joins the pieces. */
static void give_input_queues(struct hg_engine *engine, struct hg_lcore *lcore,
                              const struct hg_config *config)
{
    struct hg_receiver *receiver = &lcore->receiver;
    unsigned receivers = config->program == HG_AGENT ? 1 : engine->crew.plan.receivers;
    for (struct hg_port *port = engine->ports; port < engine->ports + engine->input_count; port++) {
        for (unsigned queue = lcore->index; lcore->index < receivers && queue < port->rx_queues;
             queue += receivers) {
            receiver->queues =
                hg_need(reallocarray(receiver->queues, receiver->queue_count + 1, sizeof *receiver->queues));
            receiver->queues[receiver->queue_count++] = (struct hg_input_queue){port, (uint16_t)queue, 0};
        }
    }
    if (config->program != HG_AGENT || !receiver->queue_count)
        return;
    receiver->unwrapper = hg_need(calloc(1, sizeof *receiver->unwrapper));
    receiver->unwrapper->pools = engine->ports[0].pools;
    receiver->unwrapper->probes = engine->probes;
    receiver->unwrapper->ethertype = config->ethertype;
    receiver->unwrapper->dropped = receiver->dropped;
}

static void set_lane(struct hg_lcore *lcore, unsigned destination, unsigned sender)
{
    unsigned server = lcore->crew->plan.first_sender + sender;
    lcore->lane_of[destination] = (uint16_t)(server == lcore->index ? destination : HG_DESTINATIONS + server);
}

/* A ring has one sender. A port's queues go to as many, beginning with another for each port. */
static void give_destinations(struct hg_engine *engine, struct hg_lcore *lcore)
{
    const struct hg_plan *plan = &engine->crew.plan;
    bool sends = hg_plan_sends(plan, lcore->index);
    for (unsigned slot = 0; slot < HG_MAX_SENSORS; slot++)
        set_lane(lcore, slot, slot % plan->senders);
    lcore->sole_lane = !sends && plan->senders == 1 ? lcore->lane_of[0] : -1;

    for (unsigned i = engine->input_count; i < engine->port_count; i++) {
        struct hg_port *port = &engine->ports[i];
        unsigned first = (i - engine->input_count) % plan->senders;
        unsigned turn = sends ? (lcore->index - plan->first_sender + plan->senders - first) % plan->senders
                              : lcore->index;
        unsigned queue = turn % port->tx_queues;
        set_lane(lcore, HG_PORT_DESTINATIONS + port->id, (first + queue) % plan->senders);
        if (!sends || queue != turn)
            continue;
        struct hg_outlet *outlet = hg_zeroed(sizeof *outlet);
        outlet->port = port->id;
        outlet->queue = (uint16_t)queue;
        lcore->urgent[lcore->outlet_count] = queue == 0 ? port->urgent : NULL;
        lcore->outlets[lcore->outlet_count++] = lcore->outlet_of[port->id] = outlet;
    }
}

/* A quarter more than its share where there are several, since pairs of hosts never spread evenly. */
static uint32_t flows_for_each(const struct hg_plan *plan, uint32_t flows)
{
    return plan->workers == 1 ? flows : (flows + flows / 4 + plan->workers - 1) / plan->workers;
}

static int give_rings(struct hg_crew *crew, struct hg_lcore *lcore, int socket, struct hg_error *error)
{
    const struct hg_plan *plan = &crew->plan;
    bool gets_fragments = lcore->index < plan->receivers && plan->receivers > 1;
    if (plan->lcores > 1 && (hg_plan_works(plan, lcore->index) || gets_fragments) &&
        !(lcore->inbox = make_ring("inbox", lcore->index, HG_LINK_SLOTS, socket, error)))
        return -1;
    if (plan->lcores > 1 && hg_plan_sends(plan, lcore->index) &&
        !(lcore->outbox = make_ring("outbox", lcore->index, HG_LINK_SLOTS, socket, error)))
        return -1;
    crew->inboxes[lcore->index] = lcore->inbox;
    crew->outboxes[lcore->index] = lcore->outbox;
    return 0;
}

static int create_lcore(struct hg_engine *engine, const struct hg_config *config, unsigned index, unsigned id,
                        struct hg_error *error)
{
    struct hg_crew *crew = &engine->crew;
    const struct hg_plan *plan = &crew->plan;
    int socket = (int)rte_lcore_to_socket_id(id);
    struct hg_lcore *lcore = crew->lcores[index] = hg_zeroed(sizeof *lcore);
    lcore->crew = crew;
    lcore->index = index;
    lcore->id = id;
    lcore->spins = config->idle == HG_IDLE_AUTO ? has_cpus_to_itself(id) : config->idle == HG_IDLE_SPIN;
    lcore->sender.pools = hg_budget_pools_near(engine, socket);
    lcore->sender.stream = (uint16_t)index;
    lcore->sender.stream_count = (uint16_t)plan->lcores;
    lcore->sender.parking = hg_parking_create();
    give_input_queues(engine, lcore, config);
    give_destinations(engine, lcore);
    rte_rcu_qsbr_thread_register(crew->readers, index);
    rte_rcu_qsbr_thread_online(crew->readers, index);

    struct hg_post post = {
        .index = index,
        .socket = socket,
        .secret = engine->secret,
        .pools = lcore->sender.pools,
        .steering = plan->workers > 1 ? &crew->steering : NULL,
        .flows = hg_plan_works(plan, index) ? flows_for_each(plan, config->flows) : 0,
        .tallies = lcore->sender.tallies,
        .emit = hg_route,
        .hand_over = hg_hand_over,
        .context = lcore,
    };
    return give_rings(crew, lcore, socket, error) ? -1 : hg_worker_init(&lcore->worker, &post, config, error);
}

int hg_crew_create(struct hg_engine *engine, const struct hg_config *config, struct hg_error *error)
{
    enum { CONTROL_SLOTS = 1024 };
    struct hg_crew *crew = &engine->crew;
    const struct hg_plan *plan = &crew->plan;
    crew->clock = hg_clock_make();
    crew->readers = hg_zeroed(rte_rcu_qsbr_get_memsize(RTE_MAX_LCORE));
    rte_rcu_qsbr_init(crew->readers, RTE_MAX_LCORE);
    hg_steering_init(&crew->steering, config->program == HG_AGENT ? 1 : plan->receivers, plan->first_worker,
                     plan->workers);

    if (!(engine->probes = make_ring("probes", 0, CONTROL_SLOTS, engine->ports[0].socket, error)))
        return -1;
    for (struct hg_port *port = engine->ports + engine->input_count;
         port < engine->ports + engine->port_count; port++)
        if (!(port->urgent = make_ring("urgent", port->id, CONTROL_SLOTS, port->socket, error)))
            return -1;

    unsigned id = rte_lcore_count() == 1 ? rte_get_main_lcore() : rte_get_next_lcore(-1u, true, false);
    for (unsigned index = 0; index < plan->lcores; index++, id = rte_get_next_lcore(id, true, false))
        if (create_lcore(engine, config, index, id, error))
            return -1;
    return 0;
}

void hg_crew_destroy(struct hg_crew *crew)
{
    for (unsigned index = 0; index < crew->plan.lcores && crew->lcores[index]; index++) {
        struct hg_lcore *lcore = crew->lcores[index];
        hg_worker_free(&lcore->worker);
        for (unsigned i = 0; i < lcore->outlet_count; i++)
            hg_release_zeroed(lcore->outlets[i], sizeof(struct hg_outlet));
        free(lcore->sender.parking);
        free(lcore->receiver.unwrapper);
        free(lcore->receiver.queues);
        hg_release_zeroed(lcore, sizeof *lcore);
    }
    if (crew->readers)
        hg_release_zeroed(crew->readers, rte_rcu_qsbr_get_memsize(RTE_MAX_LCORE));
}
