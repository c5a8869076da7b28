#include "engine/engine.h"

#include <unistd.h>

#include <bsd/stdlib.h>

#include "base/memory.h"
#include "eal/eal.h"
#include "engine/budget.h"
#include "engine/crew.h"

#define LONGEST_DRAIN (2 * HG_SECOND)

struct hg_port *hg_engine_port(struct hg_engine *engine, const char *name)
{
    struct hg_error ignored;
    uint16_t id;
    if (hg_eal_find_port(name, &id, &ignored) == 0)
        for (unsigned i = 0; i < engine->port_count; i++)
            if (engine->ports[i].id == id)
                return &engine->ports[i];
    return NULL;
}

static int add_port(struct hg_engine *engine, const char *option, const char *name, enum hg_port_use use,
                    struct hg_error *error)
{
    const struct hg_port *taken = hg_engine_port(engine, name);
    if (taken)
        return hg_refuse(error, "%s %s: that is %s, which has a use already; name another port", option, name,
                         taken->name);
    struct hg_port port;
    if (hg_port_find(&port, name, use, error))
        return hg_error_locate(error, "%s", option);
    engine->ports[engine->port_count++] = port;
    return 0;
}

static int find_ports(struct hg_engine *engine, const struct hg_config *config, struct hg_error *error)
{
    int result = 0;
    enum hg_port_use input = config->program == HG_AGENT ? HG_PORT_WIRE : HG_PORT_MIRROR;
    for (size_t i = 0; !result && i < config->inputs.count; i++)
        result = add_port(engine, "--input", config->inputs.items[i], input, error);
    engine->input_count = engine->port_count;
    for (size_t i = 0; !result && i < config->outputs.count; i++)
        result = add_port(engine, "--output", config->outputs.items[i], HG_PORT_OUTPUT, error);
    for (unsigned i = 0; !result && i < config->sensor_count; i++)
        if (config->sensors[i].kind == HG_SENSOR_PORT)
            result = add_port(engine, "--sensor port", config->sensors[i].target, HG_PORT_OUTPUT, error);
    return result;
}

static int plan(struct hg_engine *engine, const struct hg_config *config, struct hg_error *error)
{
    unsigned lcores = RTE_MAX(rte_lcore_count() - 1, 1u), useful_receivers = 1;
    for (struct hg_port *input = engine->ports; input < engine->ports + engine->input_count; input++) {
        hg_port_plan(input, lcores, 1);
        if (input->use == HG_PORT_MIRROR)
            useful_receivers = RTE_MAX(useful_receivers, (unsigned)input->rx_queues);
    }
    if (hg_plan_make(&engine->crew.plan, config, lcores, useful_receivers, error))
        return -1;
    for (unsigned i = 0; i < engine->port_count; i++)
        hg_port_plan(&engine->ports[i], engine->crew.plan.receivers, engine->crew.plan.senders);
    return 0;
}

static int start_ports(struct hg_engine *engine, struct hg_error *error)
{
    for (struct hg_port *port = engine->ports; port < engine->ports + engine->port_count; port++) {
        port->pools = hg_budget_pools_near(engine, port->socket);
        if (hg_port_start(port, error))
            return -1;
    }
    hg_budget_settle(engine);
    return 0;
}

struct hg_engine *hg_engine_create(const struct hg_config *config, struct hg_error *error)
{
    struct hg_engine *engine = hg_zeroed(sizeof *engine);
    arc4random_buf(&engine->secret, sizeof engine->secret);
    if (find_ports(engine, config, error) || plan(engine, config, error) ||
        hg_budget_create_pools(engine, config, error) || start_ports(engine, error) ||
        hg_crew_create(engine, config, error)) {
        hg_engine_destroy(engine);
        return NULL;
    }
    return engine;
}

void hg_engine_destroy(struct hg_engine *engine)
{
    hg_crew_destroy(&engine->crew);
    for (unsigned i = 0; i < engine->port_count; i++)
        hg_port_close(&engine->ports[i]);
    hg_release_zeroed(engine, sizeof *engine);
}

uint64_t hg_engine_publish(struct hg_engine *engine, const struct hg_snapshot *snapshot)
{
    atomic_store_explicit(&engine->crew.snapshot, snapshot, memory_order_release);
    return rte_rcu_qsbr_start(engine->crew.readers);
}

bool hg_engine_has_passed(struct hg_engine *engine, uint64_t token)
{
    return !engine->running || rte_rcu_qsbr_check(engine->crew.readers, token, false);
}

static void *stand_in(void *lcore)
{
    /* A spare id gives it a cache in each pool. rte_thread_register would shut secondary processes out. */
    RTE_PER_LCORE(_lcore_id) = (rte_get_main_lcore() + 1) % RTE_MAX_LCORE;
    hg_lcore_run(lcore);
    return NULL;
}

int hg_engine_start(struct hg_engine *engine, struct hg_error *error)
{
    struct hg_crew *crew = &engine->crew;
    int result = 0;
    engine->uses_stand_in = crew->lcores[0]->id == rte_get_main_lcore();
    if (engine->uses_stand_in)
        result = pthread_create(&engine->stand_in, NULL, stand_in, crew->lcores[0]);
    else
        for (unsigned i = 0; !result && i < crew->plan.lcores; i++)
            result = -rte_eal_remote_launch(hg_lcore_run, crew->lcores[i], crew->lcores[i]->id);
    engine->running = !result;
    if (!result)
        return 0;
    crew->phase = HG_STOPPED;
    rte_eal_mp_wait_lcore();
    return hg_fail(error, "cannot start a forwarding lcore: %s", strerror(result));
}

/* Every lcore has found nothing to do since the last time that any of them did something. */
static bool is_drained(const struct hg_crew *crew, uint64_t since)
{
    uint64_t drained = UINT64_MAX, worked = since;
    for (unsigned i = 0; i < crew->plan.lcores; i++)
        drained = RTE_MIN(drained, crew->lcores[i]->pulse.drained_at);
    atomic_thread_fence(memory_order_acquire);
    for (unsigned i = 0; i < crew->plan.lcores; i++)
        worked = RTE_MAX(worked, crew->lcores[i]->pulse.worked_at);
    return drained > worked;
}

static bool has_ended(struct hg_engine *engine)
{
    if (engine->uses_stand_in)
        return pthread_tryjoin_np(engine->stand_in, NULL) == 0;
    for (unsigned i = 0; i < engine->crew.plan.lcores; i++)
        if (rte_eal_get_lcore_state(engine->crew.lcores[i]->id) == RUNNING)
            return false;
    return true;
}

bool hg_engine_stop(struct hg_engine *engine)
{
    uint64_t start = hg_engine_now(engine);
    engine->crew.phase = HG_DRAINING;
    while (engine->running && !is_drained(&engine->crew, start) &&
           hg_engine_now(engine) - start < LONGEST_DRAIN)
        usleep(1000);
    engine->crew.phase = HG_STOPPED;
    while (engine->running && hg_engine_now(engine) - start < 2 * LONGEST_DRAIN) {
        engine->running = !has_ended(engine);
        usleep(1000);
    }
    return !engine->running;
}

struct hg_tally hg_engine_tally(const struct hg_engine *engine, unsigned slot)
{
    struct hg_tally sum = {0};
    for (unsigned i = 0; i < engine->crew.plan.lcores; i++)
        hg_tally_add(&sum, &engine->crew.lcores[i]->sender.tallies[slot], 1);
    return sum;
}
