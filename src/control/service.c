#include "control/service.h"

#include <err.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <rte_pdump.h>
#include <systemd/sd-daemon.h>

#include "base/plural.h"
#include "control/agent_health.h"
#include "control/commands.h"
#include "control/connection_keeper.h"
#include "control/dataplane_builder.h"
#include "control/feed_server.h"
#include "control/incidents.h"
#include "control/inspect.h"
#include "control/ledger.h"
#include "control/reload.h"
#include "control/shunt_list.h"
#include "control/state.h"
#include "control/watch.h"
#include "eal/eal.h"

/* Time enough for the daemons to hear that an agent is stopping, and for what they had sent to arrive. */
#define STOP_GRACE_MS 100

/* What DPDK's heap needs at most for the usual buffers and rules, and for each buffer with its jumbo share.
 */
#define USUAL_HEAP ((size_t)320 << 20)
#define HEAP_PER_BUFFER 4096

struct service {
    struct hg_control control;
    int signals;
};

/* Call it before any other thread exists, so that all threads inherit the signal mask. */
static int open_signalfd(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static int start_eal(const struct hg_config *config, struct hg_error *error)
{
    struct hg_strings ports = {0};
    for (size_t i = 0; i < config->inputs.count; i++)
        hg_strings_add(&ports, config->inputs.items[i]);
    for (size_t i = 0; i < config->outputs.count; i++)
        hg_strings_add(&ports, config->outputs.items[i]);
    bool has_secondaries = false;
    for (unsigned i = 0; i < config->sensor_count; i++) {
        if (config->sensors[i].kind == HG_SENSOR_PORT)
            hg_strings_add(&ports, config->sensors[i].target);
        has_secondaries |= hg_sensor_ops(config->sensors[i].kind)->shared;
    }
    size_t heap = USUAL_HEAP + (size_t)config->buffers * HEAP_PER_BUFFER;
    int result = has_secondaries
                     ? hg_eal_start(config->eal.items, config->eal.count, ports.items, ports.count, error)
                     : hg_eal_start_on_any_memory(config->eal.items, config->eal.count, ports.items,
                                                  ports.count, heap, error);
    hg_strings_clear(&ports);
    return result;
}

/* The steps most likely to fail come first. Sensors come last, so that a failed start leaves no files. */
static int start(struct service *service, struct hg_error *error)
{
    struct hg_control *control = &service->control;
    const struct hg_config *config = control->config;
    if (!(control->server = hg_server_open(control->events, config->control, hg_commands, control, error)) ||
        (config->metrics &&
         !(control->metrics = hg_metrics_open(control->events, config->metrics, hg_ledger_with_rule_hits,
                                              control, error))) ||
        !(control->state = hg_state_claim(config, error)) || start_eal(config, error))
        return -1;
    if (!(control->dataplane = control->sensor_table.dataplane = hg_dataplane_from_config(config, error)) ||
        hg_policy_compile(control->policy, NULL, control->dataplane->roles.lcores,
                          control->dataplane->ports.all[0].socket, error) ||
        hg_prepare_workers(control->dataplane, config, control->policy, error))
        return -1;
    control->answerer = config->program == HG_AGENT ? hg_answerer_for(control) : NULL;
    control->readers = hg_readers_open(control->reader_programs);
    if (hg_incidents_open(control, error) || hg_apply_sensors(control, config, error))
        return -1;
    hg_state_restore(control);

    hg_readers_start(control->readers, control->dataplane->ports.all[0].socket);
    control->started_at = control->lcores_seen_at = hg_dataplane_now(control->dataplane);
    hg_connection_keeper_open(control);
    hg_publish(control);
    hg_probe_new_agents(control);
    hg_incidents_start(control);
    if (hg_dataplane_start(control->dataplane, error))
        return -1;
    hg_telemetry_register(hg_ledger, control);
    rte_pdump_init();
    return 0;
}

static void on_signal(evutil_socket_t signals, short what __rte_unused, void *context)
{
    struct hg_control *control = context;
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) == sizeof info && info.ssi_signo == SIGHUP)
        hg_reloader_request(control->reloader, NULL);
    else
        event_base_loopbreak(control->events);
}

static void on_tick(evutil_socket_t none __rte_unused, short what __rte_unused, void *context)
{
    hg_watch(context);
}

static void run_event_loop(struct service *service)
{
    struct hg_control *control = &service->control;
    const struct hg_roles *roles = &control->dataplane->roles;
    struct event *signals =
        hg_need(event_new(control->events, service->signals, EV_READ | EV_PERSIST, on_signal, control));
    struct event *tick = hg_need(event_new(control->events, -1, EV_PERSIST, on_tick, control));
    event_add(signals, NULL);
    event_add(tick, &(struct timeval){.tv_usec = HG_WATCH_INTERVAL_MS * 1000L});

    warnx("forwarding in %s mode: lcores %u, inputs %u, sensors %u, rules %u; control at %s",
          roles->pipeline ? "pipeline" : "parallel", roles->lcores, control->dataplane->ports.input_count,
          control->config->sensor_count, hg_policy_rule_count(control->policy), control->config->control);
    sd_notify(0, "READY=1");
    event_base_dispatch(control->events);
    sd_notify(0, "STOPPING=1");
    event_free(tick);
    event_free(signals);

    for (unsigned waited = 0; control->answerer && waited < STOP_GRACE_MS; waited += HG_WATCH_INTERVAL_MS) {
        hg_answer_daemons(control, HG_WIRE_STOPPING, hg_dataplane_now(control->dataplane));
        usleep(HG_WATCH_INTERVAL_MS * 1000);
    }
}

static void stop_dataplane(struct hg_control *control)
{
    bool ran = control->dataplane->running;
    /* A thread that is stuck may wake at any time, so nothing that it uses can be freed. */
    if (!hg_dataplane_stop(control->dataplane))
        errx(HG_FAILED, "a forwarding lcore does not stop");
    if (ran)
        hg_shunt_list_finish_removals(control);
    /* A reader that has just left gives back what it had read. */
    pthread_mutex_lock(&control->lock);
    hg_feed_server_watch(control->feed_server);
    pthread_mutex_unlock(&control->lock);
    json_t *ledger = ran ? hg_ledger(control) : NULL;
    json_int_t received = json_integer_value(json_object_get(ledger, "received"));
    json_int_t stranded = json_integer_value(json_object_get(ledger, "stranded"));
    json_decref(ledger);
    hg_incidents_stop(control, stranded);
    hg_connection_keeper_close(control);
    if (stranded)
        warnx("frames still waiting for a reader that is down: %lld", stranded);
    if (ran)
        warnx("stopped after %lld frame%s", received, hg_plural(received));

    pthread_mutex_lock(&control->lock);
    control->closed = true;
    pthread_mutex_unlock(&control->lock);
    if (!hg_sensor_table_close(&control->sensor_table))
        errx(HG_FAILED, "a sensor's last frames cannot be written");
    hg_free_retired_snapshots(control);
    hg_snapshot_free(control->snapshot);
}

/*
 * This does not call rte_eal_cleanup, which frees the ports from which readers take their frames, waits for
 * their locks, and unmaps memory that DPDK's own interrupt thread is still using.
 */
static void stop(struct service *service)
{
    struct hg_control *control = &service->control;
    if (control->dataplane)
        stop_dataplane(control);
    hg_reloader_destroy(control->reloader);
    hg_state_close(control->state);
    hg_metrics_close(control->metrics);
    hg_server_close(control->server);
    hg_feed_server_close(control->feed_server);
    hg_readers_close(control->readers);
    if (control->dataplane)
        hg_dataplane_destroy(control->dataplane);
    hg_policy_free(control->policy);
    event_base_free(control->events);
    free(control->answerer);
    hg_shunt_list_free(control->shunts);
}

static int run(struct service *service, struct hg_error *error)
{
    struct hg_control *control = &service->control;
    service->signals = open_signalfd();
    control->events = hg_need(event_base_new());
    control->reloader = hg_reloader_create();
    control->shunts = hg_shunt_list_create();

    int result = start(service, error);
    if (!result)
        run_event_loop(service);
    stop(service);
    return result;
}

int hg_service_main(enum hg_program program, const struct hg_reader_program *const reader_programs[],
                    int argc, char *argv[])
{
    /* Static, since telemetry's threads can look at it until the process ends. */
    static struct service service = {.control.lock = PTHREAD_MUTEX_INITIALIZER};
    struct hg_control *control = &service.control;
    struct hg_error error;
    /* glibc would raise this by itself. A reload's thread would then keep large blocks, even after a trim. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    control->reader_programs = reader_programs;
    control->argc = argc;
    control->argv = argv;
    if (!(control->config = hg_config_load(program, argc, argv, &error)))
        return error.status == HG_DONE ? HG_DONE : hg_error_report(&error);
    if (!(control->policy = hg_policy_read(control->config, HG_LINK_ETHERNET, &error)))
        return hg_error_report(&error);
    hg_policy_print_notices(control->policy);

    if (!control->config->check)
        return run(&service, &error) ? hg_error_report(&error) : HG_DONE;
    printf("The configuration is good: groups %u, sensors %u, rules %u.\n", control->config->group_count,
           control->config->sensor_count, hg_policy_rule_count(control->policy));
    return HG_DONE;
}
