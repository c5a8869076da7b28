#include "control/reload.h"

#include <err.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>

#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/plural.h"
#include "control/agent_health.h"
#include "control/dataplane_builder.h"
#include "control/feed_server.h"
#include "control/incidents.h"
#include "control/rule_hits.h"
#include "control/sensor_health.h"
#include "control/state.h"
#include "control/switchover.h"
#include "eal/eal.h"
#include "secondary/shared_heap.h"

enum step { IDLE, PREPARING, PREPARED, SWAPPED, FREEING, FREED };

struct calls {
    size_t count;
    struct hg_call **items;
};

struct hg_reloader {
    _Atomic enum step step;
    bool requested;
    struct calls waiting, running; /* for the next reload, and for this one */
    pthread_t thread;
    sem_t may_free;
    uint64_t token, state_token, swapped_at;
    bool was_on_trial;

    /* These hold the new configuration and policy until the swap, and the old ones after it. */
    struct hg_config *config;
    struct hg_policy *policy;
    struct hg_rule_lineage lineage;
    struct hg_feed_reserve feed_reserve;
    struct hg_port_table ports; /* the dataplane's, and then those that this reload has started */
    bool failed;
    struct hg_error error;
};

struct hg_reloader *hg_reloader_create(void)
{
    struct hg_reloader *reloader = hg_need(calloc(1, sizeof *reloader));
    sem_init(&reloader->may_free, 0, 0);
    return reloader;
}

void hg_reloader_request(struct hg_reloader *reloader, struct hg_call *call)
{
    struct calls *calls = &reloader->waiting;
    reloader->requested = true;
    if (!call)
        return;
    calls->items = hg_need(reallocarray(calls->items, calls->count + 1, sizeof(struct hg_call *)));
    calls->items[calls->count++] = call;
}

/* Answers every call with result, which it takes over, or fails them with the error if result is NULL. */
static void answer_all(struct calls *calls, json_t *result, const struct hg_error *error)
{
    for (size_t i = 0; i < calls->count; i++)
        result ? hg_call_answer(calls->items[i], json_incref(result)) : hg_call_fail(calls->items[i], error);
    json_decref(result);
    free(calls->items);
    *calls = (struct calls){0};
}

static int check_readers_can_attach(const struct hg_config *config, struct hg_error *error)
{
    for (unsigned i = 0; i < config->sensor_count && hg_eal_chose_ordinary_memory(); i++)
        if (hg_sensor_ops(config->sensors[i].kind)->shared)
            return hg_refuse(error,
                             "sensor %s: its reader needs hugepages, and this process started without any; "
                             "reserve some with 'headgate-host apply' and restart, or use a feed: sensor",
                             config->sensors[i].identity);
    return 0;
}

static void *prepare_then_free(void *argument)
{
    const struct hg_control *control = argument;
    struct hg_reloader *reloader = control->reloader;
    struct hg_error *error = &reloader->error;
    reloader->policy = NULL;
    reloader->failed =
        !(reloader->config = hg_config_load(control->config->program, control->argc, control->argv, error)) ||
        hg_config_check_reload(control->config, reloader->config, error) ||
        check_readers_can_attach(reloader->config, error) ||
        hg_incidents_check(control->config, reloader->config, error) ||
        !(reloader->policy = hg_policy_read(reloader->config, HG_LINK_ETHERNET, error)) ||
        hg_policy_compile(reloader->policy, control->policy, control->dataplane->roles.lcores,
                          control->dataplane->ports.all[0].socket, error) ||
        hg_prepare_workers(control->dataplane, reloader->config, reloader->policy, error) ||
        hg_feed_reserve_fill(&reloader->feed_reserve, control->config, reloader->config, error) ||
        hg_start_sensor_ports(control->dataplane, &reloader->ports, reloader->config, error);
    if (!reloader->failed)
        reloader->lineage = hg_rule_lineage_find(reloader->policy, reloader->config, control->policy);
    /* The control thread can then make new rings without waiting for any reader. */
    hg_shared_heap_make_room(control->dataplane->ports.all[0].socket);
    reloader->step = PREPARED;

    sem_wait(&reloader->may_free);
    hg_feed_reserve_clear(&reloader->feed_reserve);
    hg_rule_lineage_free(&reloader->lineage);
    hg_policy_free(reloader->policy);
    hg_config_free(reloader->config);
    reloader->step = FREED;
    return NULL;
}

static void report_outcome(struct hg_control *control)
{
    struct hg_reloader *reloader = control->reloader;
    json_t *result = NULL, *notices = json_array();
    if (reloader->failed) {
        warnx("reload failed, and nothing changed: %s", reloader->error.text);
        hg_record_failed_reload(control, &reloader->error);
        control->reloads_failed++;
    } else {
        const char *notice;
        for (size_t i = 0; (notice = hg_policy_notice(control->policy, i)); i++)
            json_array_append_new(notices, hg_json_text(notice));
        uint32_t rules = hg_policy_rule_count(control->policy), sensors = control->config->sensor_count;
        result = json_pack("{si si sO}", "rules", rules, "sensors", sensors, "notices", notices);
        hg_policy_print_notices(control->policy);
        warnx("reloaded: %u rule%s, %u sensor%s", rules, hg_plural(rules), sensors, hg_plural(sensors));
        control->reloads_done++;
    }
    json_decref(notices);
    answer_all(&reloader->running, result, &reloader->error);
    sd_notify(0, "READY=1");
}

static void begin_reload(struct hg_control *control)
{
    struct hg_reloader *reloader = control->reloader;
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, hg_monotonic_now() / HG_MICROSECOND);

    reloader->requested = false;
    reloader->running = reloader->waiting;
    reloader->waiting = (struct calls){0};
    reloader->ports = control->dataplane->ports;
    reloader->step = PREPARING;
    int failure = pthread_create(&reloader->thread, NULL, prepare_then_free, control);
    if (!failure)
        return;
    reloader->step = IDLE;
    reloader->failed = hg_fail(&reloader->error, "cannot start a thread: %s", strerror(failure));
    report_outcome(control);
}

static void swap_in(struct hg_control *control)
{
    struct hg_reloader *reloader = control->reloader;
    reloader->step = SWAPPED;
    hg_dataplane_add_ports(control->dataplane, &reloader->ports);
    reloader->failed = reloader->failed || hg_switch_over(control, reloader->config, &reloader->error);
    if (reloader->failed)
        return;
    RTE_SWAP(control->config, reloader->config);
    RTE_SWAP(control->policy, reloader->policy);
    hg_rule_lineage_pass_on(&reloader->lineage, control->policy, control->dataplane->roles.lcores);
    hg_record_reload(control, reloader->config, reloader->policy);
    reloader->token = hg_publish(control);
    reloader->state_token = hg_state_token(control->state);
    reloader->swapped_at = hg_dataplane_now(control->dataplane);
    hg_probe_new_agents(control);
    hg_feed_server_resize(control->feed_server);
}

/*
 * Whether the caller may have its answer. By then, every new sensor that works must get its share, and the
 * state file must be in its new place.
 */
static bool is_in_effect(struct hg_control *control)
{
    struct hg_reloader *reloader = control->reloader;
    bool on_trial = hg_sensors_on_trial(control);
    if (reloader->was_on_trial && !on_trial)
        reloader->token = hg_publish(control);
    reloader->was_on_trial = on_trial;
    return !on_trial && hg_dataplane_has_passed(control->dataplane, reloader->token) &&
           !hg_waits_for_disk(control, reloader->state_token, reloader->swapped_at);
}

void hg_reloader_advance(struct hg_control *control)
{
    struct hg_reloader *reloader = control->reloader;
    if (reloader->step == PREPARED) {
        RTE_SWAP(control->sensor_table.feed_reserve, reloader->feed_reserve);
        swap_in(control);
        RTE_SWAP(control->sensor_table.feed_reserve, reloader->feed_reserve);
    }
    if (reloader->step == SWAPPED && (reloader->failed || is_in_effect(control))) {
        if (!reloader->failed)
            hg_rule_lineage_pass_on(&reloader->lineage, control->policy, control->dataplane->roles.lcores);
        report_outcome(control);
        reloader->step = FREEING;
        sem_post(&reloader->may_free);
    }
    if (reloader->step == FREED) {
        pthread_join(reloader->thread, NULL);
        reloader->step = IDLE;
    }
    if (reloader->step == IDLE && reloader->requested)
        begin_reload(control);
}

void hg_reloader_destroy(struct hg_reloader *reloader)
{
    if (reloader->step != IDLE) {
        sem_post(&reloader->may_free);
        pthread_join(reloader->thread, NULL);
    }
    hg_error_set(&reloader->error, HG_FAILED, "it stopped before the reload was done");
    answer_all(&reloader->running, NULL, &reloader->error);
    answer_all(&reloader->waiting, NULL, &reloader->error);
    free(reloader);
}
