#include "control/captures.h"

#include <stdlib.h>

#include <pcap/pcap.h>

#include "history/capture_sender.h"

struct hg_capture_client {
    struct hg_capture_sender *sender;
    char *sensor;   /* as the client named it, since a reload may give it another slot; NULL for all */
    bool withdrawn; /* the newest snapshot no longer has it */
    uint64_t token; /* of the snapshot that added or withdrew it */
    struct hg_capture_client *next;
};

static void want_sensors(struct hg_control *control, const char *name, uint8_t bit,
                         struct hg_recording *recording)
{
    struct hg_sensor_entry *entries[HG_MAX_SENSORS];
    struct hg_error ignored;
    for (unsigned i = name ? hg_sensor_table_find(&control->sensor_table, name, entries, &ignored) : 0;
         i-- > 0;)
        recording->sensors[entries[i]->sensor.slot].captures |= bit;
    for (unsigned slot = 0; !name && slot <= HG_NO_SENSOR; slot++)
        recording->sensors[slot].captures |= bit;
}

void hg_captures_fill_in(struct hg_control *control, struct hg_recording *recording)
{
    for (const struct hg_capture_client *client = control->captures; client; client = client->next) {
        if (client->withdrawn)
            continue;
        want_sensors(control, client->sensor, (uint8_t)(1u << recording->capture_count), recording);
        recording->captures[recording->capture_count++] = &client->sender->capture;
    }
}

static unsigned count_live(const struct hg_control *control)
{
    unsigned count = 0;
    for (const struct hg_capture_client *client = control->captures; client; client = client->next)
        count += !client->withdrawn;
    return count;
}

static bool read_instruction(json_t *fields, struct bpf_insn *instruction)
{
    int code, if_true, if_false;
    json_int_t operand;
    if (json_unpack(fields, "[iiiI!]", &code, &if_true, &if_false, &operand))
        return false;
    *instruction = (struct bpf_insn){(u_short)code, (u_char)if_true, (u_char)if_false, (bpf_u_int32)operand};
    /* A jump backwards could keep an lcore for ever. */
    return BPF_CLASS(code) != BPF_JMP || BPF_OP(code) != BPF_JA ||
           instruction->k < HG_MAX_FILTER_INSTRUCTIONS;
}

/* The client compiles the filter, since that can wait for DNS. */
static int read_filter(const json_t *request, struct hg_live_capture *capture, struct hg_error *error)
{
    const json_t *program = json_object_get(request, "program");
    const char *text = json_string_value(json_object_get(request, "filter"));
    size_t count = json_array_size(program);
    if (!program)
        return 0;
    bool is_good = count && count <= HG_MAX_FILTER_INSTRUCTIONS;
    struct bpf_insn *filter = hg_need(calloc(HG_MAX_FILTER_INSTRUCTIONS, sizeof *filter));
    for (size_t i = 0; is_good && i < count; i++)
        is_good = read_instruction(json_array_get(program, i), &filter[i]);
    if (!is_good || !bpf_validate(filter, (int)count)) {
        free(filter);
        return hg_refuse(error,
                         "the filter loops, as protochain does, or is no valid program; write another");
    }
    capture->filter = filter;
    capture->filter_reads_tags = text && hg_bpf_speaks_of_tags(text);
    return 0;
}

static int read_request(struct hg_control *control, const json_t *request, struct hg_live_capture *capture,
                        struct hg_error *error)
{
    if (count_live(control) == HG_MAX_LIVE_CAPTURES)
        return hg_fail(error, "%d captures are running already; end one first", HG_MAX_LIVE_CAPTURES);
    const char *name = json_string_value(json_object_get(request, "sensor"));
    struct hg_sensor_entry *entries[HG_MAX_SENSORS];
    if (name && !hg_sensor_table_find(&control->sensor_table, name, entries, error))
        return -1;
    *capture = (struct hg_live_capture){.only_dropped = json_is_true(json_object_get(request, "dropped"))};
    return read_filter(request, capture, error);
}

void hg_command_capture(void *context, struct hg_call *call, const json_t *request)
{
    struct hg_control *control = context;
    struct hg_live_capture capture;
    struct hg_error error;
    if (read_request(control, request, &capture, &error)) {
        hg_call_fail(call, &error);
        return;
    }
    struct hg_capture_sender *sender =
        hg_capture_sender_start(&capture, control->dataplane->roles.lcores, hg_call_detach(call));
    if (!sender)
        return;
    struct hg_capture_client *client = hg_need(malloc(sizeof *client));
    const char *sensor = json_string_value(json_object_get(request, "sensor"));
    *client = (struct hg_capture_client){
        .sender = sender, .sensor = sensor ? hg_format("%s", sensor) : NULL, .next = control->captures};
    control->captures = client;
    pthread_mutex_lock(&control->lock);
    client->token = hg_publish(control);
    pthread_mutex_unlock(&control->lock);
}

static void remove_client(struct hg_capture_client **link)
{
    struct hg_capture_client *client = *link;
    *link = client->next;
    hg_capture_sender_free(client->sender);
    free(client->sensor);
    free(client);
}

void hg_captures_advance(struct hg_control *control)
{
    for (struct hg_capture_client **link = &control->captures, *client; (client = *link);) {
        bool has_passed = hg_dataplane_has_passed(control->dataplane, client->token);
        if (client->withdrawn && has_passed) {
            remove_client(link);
            continue;
        }
        if (has_passed)
            client->sender->is_live = true;
        if (client->sender->has_ended && !client->withdrawn) {
            client->withdrawn = true;
            client->token = hg_publish(control);
        }
        link = &client->next;
    }
}

void hg_captures_close(struct hg_control *control)
{
    while (control->captures)
        remove_client(&control->captures);
}
