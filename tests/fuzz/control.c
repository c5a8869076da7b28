/* Control requests, through the daemon's own commands to the bytes of their replies. Input: one a line. */
#include "confine.h"
#include "control/captures.h"
#include "control/commands.h"
#include "control/shunt_commands.h"
#include "control/shunt_list.h"
#include "history/writer.h"
#include "serve/listener.h"
#include "serve/request.h"
#include "service.h"

__typeof__(hg_client_detach) __wrap_hg_client_detach;
__typeof__(hg_client_reply) __wrap_hg_client_reply;
__typeof__(hg_client_socket) __wrap_hg_client_socket;

static struct hg_control *control;

void fuzz_set_up(void)
{
    struct rte_ring *unused;
    fuzz_write_text("rules", "pass host 10.0.0.9\ndrop port 873\ndrop from fd00::7\ndrop vlan 30\n");
    control =
        fuzz_service(HG_DAEMON,
                     "output: 1\n"
                     "rules: rules\n"
                     "groups:\n"
                     "  a: {sensors: ['ring:r,count=2', 'agent:02:00:00:00:00:01,name=far'], key: flow}\n"
                     "  b: {sensors: ['suricata:ids,threads=2', 'ring:q'], rules: rules, shunt-after: 9}\n",
                     &unused);
    control->history = hg_history_create(control->dataplane->roles.lcores);
}

/* A client here is the count of its replies. */
void __wrap_hg_client_reply(struct hg_client *client, struct hg_reply *reply)
{
    ++*(unsigned *)client;
    struct evbuffer *output = hg_need(evbuffer_new());
    while (hg_reply_produce(reply, output))
        continue;
    hg_reply_release(reply);

    size_t length = evbuffer_get_length(output);
    const char *line = (const char *)evbuffer_pullup(output, -1);
    fuzz_check(length && memchr(line, '\n', length) == line + length - 1);
    json_t *whole = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    json_int_t status = json_integer_value(json_object_get(whole, "status"));
    fuzz_check(json_is_object(json_object_get(whole, "result")) ||
               (json_string_length(json_object_get(whole, "error")) &&
                (status == HG_FAILED || status == HG_BAD_USAGE)));
    json_decref(whole);
    evbuffer_free(output);
}

/* Without a socket, the command "run" finds no process to follow. */
int __wrap_hg_client_socket(const struct hg_client *client __rte_unused)
{
    return -1;
}

/* A capture takes the client over instead of replying. Without a socket, its thread sends nothing. */
int __wrap_hg_client_detach(struct hg_client *client)
{
    ++*(unsigned *)client;
    return -1;
}

static bool reads_a_group(const struct hg_command *command)
{
    return command->run == hg_command_shunt_add || command->run == hg_command_shunt_add_lines ||
           command->run == hg_command_shunt_del;
}

static void serve(struct fuzz_bytes line)
{
    unsigned replies = 0;
    struct hg_call *call = (struct hg_call *)&replies;
    const struct hg_snapshot *before = control->snapshot;
    unsigned shunts_before = hg_shunt_list_count(control->shunts);
    const struct hg_command *command;
    struct hg_error error;
    char *bytes = (char *)fuzz_copy(line);
    json_t *request = hg_request_decode(bytes, line.size, hg_commands, &command, &error);
    free(bytes);
    if (!request)
        hg_call_fail(call, &error);
    else if (strcmp(command->name, "reload") == 0) /* it reads nothing of the request, and takes a thread */
        hg_call_answer(call, json_object());
    else
        command->run(control, call, request);
    hg_free_retired_snapshots(control);
    fuzz_check(replies == 1);
    /* A group that cannot be understood must not be taken for every group. */
    const json_t *group = json_object_get(request, "group");
    if (group && !json_is_null(group) && !json_is_string(group) && reads_a_group(command))
        fuzz_check(control->snapshot == before && hg_shunt_list_count(control->shunts) == shunts_before);
    json_decref(request);
}

void fuzz_run(struct fuzz_bytes input)
{
    while (input.size)
        serve(fuzz_until(&input, "\n"));
    for (unsigned group = 0; group < control->config->group_count; group++)
        fuzz_check(memchr(control->snapshot->takes_new_flows_in, (int)group + 1,
                          sizeof control->snapshot->takes_new_flows_in));

    bool changed = hg_shunt_list_expire(control, UINT64_MAX) || control->captures;
    hg_captures_close(control);
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        changed |= entry->draining;
        entry->draining = false;
    }
    if (changed)
        hg_publish(control);
    hg_free_retired_snapshots(control);
}
