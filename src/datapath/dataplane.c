#include "datapath/dataplane.h"

#include <unistd.h>

#include <bsd/stdlib.h>

#include "base/memory.h"
#include "datapath/buffer_budget.h"
#include "datapath/lcore.h"
#include "datapath/lcore_setup.h"
#include "datapath/prefault.h"
#include "port/device_clock.h"
#include "port/rss_setup.h"

#define LONGEST_DRAIN (2 * HG_SECOND)

/* One lcore must read both legs of a connection to order them, so all inputs must give it one queue. */
static bool inputs_spread_alike(const struct hg_port_table *ports)
{
    const struct hg_port *first = ports->all;
    HG_FOR_EACH_INPUT (input, ports)
        if (input != first && (input->driver != first->driver || input->rx_queues != first->rx_queues ||
                               !hg_port_can_spread(input) || !hg_port_can_spread(first)))
            return false;
    return true;
}

/* Plans the inputs for this many lcores, and returns how many queues hg_roles_assign may count on. */
static unsigned usable_rx_queues(struct hg_port_table *ports, unsigned lcores, bool is_agent)
{
    unsigned most = 1, fewest = lcores;
    HG_FOR_EACH_INPUT (input, ports) {
        hg_port_plan(input, lcores, 1);
        most = RTE_MAX(most, (unsigned)input->rx_queues);
        fewest = RTE_MIN(fewest, hg_port_can_spread(input) && input->rx_queues ? input->rx_queues : 1u);
    }
    return is_agent ? fewest : inputs_spread_alike(ports) ? most : 1;
}

/* The roles depend on how many RX queues the inputs can have, and the ports' queues then on the roles. */
static int assign_roles_and_queues(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf,
                                   struct hg_error *error)
{
    unsigned lcores = RTE_MAX(rte_lcore_count() - 1, 1u);
    unsigned rx_queues = usable_rx_queues(&dataplane->ports, lcores, conf->is_agent);
    /* One lcore reads faster than the kernel delivers, and merges all frames by time, whatever wraps them. */
    if (!conf->is_agent && dataplane->ports.input_count > 1 && dataplane->ports.all[0].interface)
        rx_queues = 1;
    if (hg_roles_assign(&dataplane->roles, conf, lcores, rx_queues, error))
        return -1;
    const struct hg_roles *roles = &dataplane->roles;
    dataplane->reading_lcores =
        conf->is_agent || inputs_spread_alike(&dataplane->ports) ? roles->rx_lcores : 1;
    unsigned readers = conf->is_agent ? hg_roles_readers_of_input(roles, dataplane->ports.input_count)
                                      : dataplane->reading_lcores;
    dataplane->spread =
        (struct hg_rss_spread){roles->pipeline ? roles->rx_lcores : roles->workers, HG_STEERING_BUCKETS};
    HG_FOR_EACH_PORT (port, &dataplane->ports) {
        port->wishes.hash = port->use == HG_PORT_MIRROR && roles->pipeline && roles->workers > 1;
        hg_port_plan(port, readers, roles->tx_lcores);
        dataplane->spread.buckets = RTE_MIN(dataplane->spread.buckets, hg_rss_buckets(port));
    }
    return 0;
}

static int start_ports(struct hg_dataplane *dataplane, struct hg_error *error)
{
    HG_FOR_EACH_PORT (port, &dataplane->ports) {
        port->pools = hg_budget_pools_near(dataplane, port->socket);
        port->spread = dataplane->spread;
        if (hg_port_start(port, error))
            return -1;
    }
    hg_device_clock_start(&dataplane->ports);
    hg_budget_subtract_port_buffers(dataplane);
    return 0;
}

struct hg_dataplane *hg_dataplane_create(const struct hg_dataplane_conf *conf, struct hg_error *error)
{
    struct hg_dataplane *dataplane = hg_zeroed(sizeof *dataplane);
    arc4random_buf(&dataplane->secret, sizeof dataplane->secret);
    dataplane->ports = conf->ports;
    if (hg_stamps_register(error) || assign_roles_and_queues(dataplane, conf, error) ||
        hg_budget_create_pools(dataplane, conf, error) || start_ports(dataplane, error) ||
        hg_lcores_create(dataplane, conf, error)) {
        hg_dataplane_destroy(dataplane);
        return NULL;
    }
    return dataplane;
}

int hg_dataplane_start_port(const struct hg_dataplane *dataplane, struct hg_port *port,
                            struct hg_error *error)
{
    hg_port_plan(port, dataplane->roles.rx_lcores, dataplane->roles.tx_lcores);
    port->pools = hg_budget_pools_near(dataplane, port->socket);
    port->spread = dataplane->spread;
    if (hg_budget_check_port(dataplane, port, error) || hg_port_start(port, error))
        return -1;
    return hg_create_urgent_ring(port, error);
}

void hg_dataplane_add_ports(struct hg_dataplane *dataplane, const struct hg_port_table *ports)
{
    while (dataplane->ports.count < ports->count) {
        struct hg_port *port = &dataplane->ports.all[dataplane->ports.count];
        *port = ports->all[dataplane->ports.count++];
        hg_budget_add_port(dataplane, port);
        for (unsigned i = 0; i < dataplane->roles.lcores; i++)
            hg_assign_output(dataplane->lcores[i], port);
    }
}

void hg_dataplane_destroy(struct hg_dataplane *dataplane)
{
    dataplane->phase = HG_STOPPED;
    if (dataplane->prefaults)
        pthread_join(dataplane->prefault_thread, NULL);
    hg_lcores_destroy(dataplane);
    HG_FOR_EACH_PORT (port, &dataplane->ports)
        hg_port_close(port);
    hg_release_zeroed(dataplane, sizeof *dataplane);
}

uint64_t hg_dataplane_publish(struct hg_dataplane *dataplane, const struct hg_snapshot *snapshot)
{
    atomic_store_explicit(&dataplane->snapshot, snapshot, memory_order_release);
    return rte_rcu_qsbr_start(dataplane->rcu);
}

bool hg_dataplane_has_passed(struct hg_dataplane *dataplane, uint64_t token)
{
    return !dataplane->running || rte_rcu_qsbr_check(dataplane->rcu, token, false);
}

static void *forwarding_thread(void *lcore)
{
    /* A spare id gives it a cache in each pool. rte_thread_register would shut secondary processes out. */
    RTE_PER_LCORE(_lcore_id) = (rte_get_main_lcore() + 1) % RTE_MAX_LCORE;
    hg_lcore_run(lcore);
    return NULL;
}

int hg_dataplane_start(struct hg_dataplane *dataplane, struct hg_error *error)
{
    int result = hg_prefault_start(dataplane);
    if (result)
        return hg_fail(error, "cannot start a thread: %s", strerror(result));
    dataplane->uses_forwarding_thread = dataplane->lcore_info[0].id == rte_get_main_lcore();
    if (dataplane->uses_forwarding_thread)
        result = pthread_create(&dataplane->forwarding_thread, NULL, forwarding_thread, dataplane->lcores[0]);
    else
        for (unsigned i = 0; !result && i < dataplane->roles.lcores; i++)
            result = -rte_eal_remote_launch(hg_lcore_run, dataplane->lcores[i], dataplane->lcore_info[i].id);
    dataplane->running = !result;
    if (!result)
        return 0;
    dataplane->phase = HG_STOPPED;
    rte_eal_mp_wait_lcore();
    return hg_fail(error, "cannot start a forwarding lcore: %s", strerror(result));
}

/* Every lcore has found nothing to do since the last time that any of them did something. */
static bool is_drained(const struct hg_dataplane *dataplane, uint64_t since)
{
    uint64_t drained = UINT64_MAX, worked = since;
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        drained = RTE_MIN(drained, dataplane->lcore_info[i].stats->drained_at);
    atomic_thread_fence(memory_order_acquire);
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        worked = RTE_MAX(worked, dataplane->lcore_info[i].stats->worked_at);
    return drained > worked;
}

static bool has_ended(struct hg_dataplane *dataplane)
{
    if (dataplane->uses_forwarding_thread)
        return pthread_tryjoin_np(dataplane->forwarding_thread, NULL) == 0;
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        if (rte_eal_get_lcore_state(dataplane->lcore_info[i].id) == RUNNING)
            return false;
    return true;
}

bool hg_dataplane_stop(struct hg_dataplane *dataplane)
{
    uint64_t start = hg_dataplane_now(dataplane);
    dataplane->phase = HG_DRAINING;
    while (dataplane->running && !is_drained(dataplane, start) &&
           hg_dataplane_now(dataplane) - start < LONGEST_DRAIN)
        usleep(1000);
    dataplane->phase = HG_STOPPED;
    while (dataplane->running && hg_dataplane_now(dataplane) - start < 2 * LONGEST_DRAIN) {
        dataplane->running = !has_ended(dataplane);
        usleep(1000);
    }
    return !dataplane->running;
}

struct hg_sensor_stats hg_dataplane_sensor_stats(const struct hg_dataplane *dataplane, unsigned slot)
{
    struct hg_sensor_stats sum = {0};
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        hg_sensor_stats_add(&sum, &dataplane->lcore_info[i].stats->sensors[slot], 1);
    return sum;
}
