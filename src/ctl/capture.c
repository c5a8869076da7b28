#include "ctl/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pcap/pcap.h>

#include <headgate/capture.h>
#include <headgate/limits.h>

#include "base/plural.h"
#include "base/text.h"
#include "ctl/figure.h"
#include "ctl/table.h"
#include "savefile/output.h"

static int signalled_socket;
static volatile sig_atomic_t interrupted;

/* What has arrived can still be read, and then the stream ends. A second signal ends the program. */
static void on_signal(int number __attribute__((unused)))
{
    interrupted = 1;
    shutdown(signalled_socket, SHUT_RD);
}

static int add_program(json_t *request, const char *text, struct hg_error *error)
{
    struct bpf_program compiled = {0};
    pcap_t *compiler = hg_need(pcap_open_dead(DLT_EN10MB, HG_MAX_CAPTURED_FRAME));
    int result = 0;
    if (pcap_compile(compiler, &compiled, text, 1, PCAP_NETMASK_UNKNOWN))
        result = hg_refuse(error, "filter '%.80s': %s; see pcap-filter(7)", text, pcap_geterr(compiler));
    else if (compiled.bf_len > HG_MAX_FILTER_INSTRUCTIONS)
        result = hg_refuse(error, "filter '%.80s': it takes over %d instructions; shorten it", text,
                           HG_MAX_FILTER_INSTRUCTIONS);
    json_t *program = json_array();
    for (unsigned i = 0; !result && i < compiled.bf_len; i++) {
        struct bpf_insn step = compiled.bf_insns[i];
        json_array_append_new(program, json_pack("[iiiI]", step.code, step.jt, step.jf, (json_int_t)step.k));
    }
    json_object_set_new(request, "program", program);
    json_object_set_new(request, "filter", json_string(text));
    pcap_freecode(&compiled);
    pcap_close(compiler);
    return result;
}

/* As for tcpdump, the filter may be one word or many. */
static json_t *request_of(const struct hg_invocation *invocation, struct hg_error *error)
{
    const char *sensor = invocation->options[HG_CTL_SENSOR];
    json_t *request = json_pack("{sb}", "dropped", invocation->options[HG_CTL_DROPPED] != NULL);
    char *filter = NULL;
    for (char **word = invocation->operands; *word; word++) {
        char *longer = filter ? hg_format("%s %s", filter, *word) : hg_format("%s", *word);
        free(filter);
        filter = longer;
    }
    int result = filter ? add_program(request, filter, error) : 0;
    free(filter);
    if (!result && sensor && json_object_set_new(request, "sensor", json_string(sensor)))
        result = hg_refuse(error, "--sensor: '%.80s' is not UTF-8; see headgatectl status", sensor);
    if (!result)
        return request;
    json_decref(request);
    return NULL;
}

static bool is_open_to_others(const struct stat *status)
{
    return S_ISREG(status->st_mode) && ((status->st_mode & S_IRWXO) || status->st_uid != geteuid());
}

/*
 * A capture holds users' traffic, so only the owner and the group may read its file. One that others could
 * read is replaced by a new one, since a change of its mode would not shut out those who have it open.
 */
static FILE *open_file(const char *path, struct hg_error *error)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
    struct stat status;
    bool is_pipe = strcmp(path, "-") == 0;
    int descriptor = is_pipe ? dup(STDOUT_FILENO) : open(path, flags, 0640);
    if (descriptor >= 0 && !is_pipe && fstat(descriptor, &status) == 0 && is_open_to_others(&status)) {
        close(descriptor);
        if (lstat(path, &status) || !S_ISREG(status.st_mode) || unlink(path)) {
            hg_error_set(error, HG_FAILED,
                         "%.500s: others can read it, and it cannot be replaced; give -w a new file, or -",
                         path);
            return NULL;
        }
        descriptor = open(path, flags | O_EXCL, 0640);
    }
    /* A device or a named pipe has no length to cut. */
    if (descriptor >= 0 && (is_pipe || ftruncate(descriptor, 0) == 0 || errno == EINVAL))
        return hg_need(fdopen(descriptor, "w"));
    hg_error_set(error, HG_FAILED, "%.500s: %s; give -w a file that you can write", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return NULL;
}

/* Returns how many frames the daemon has skipped. */
static uint64_t copy_frames(FILE *stream, struct hg_output *output, uint64_t count)
{
    static uint8_t bytes[HG_MAX_CAPTURED_FRAME];
    char fate[HG_MAX_FATE + 1];
    struct hg_captured captured;
    uint64_t skipped = 0;
    while (output->frames < count && !output->failure) {
        if (poll(&(struct pollfd){fileno(stream), POLLIN, 0}, 1, 0) <= 0)
            hg_output_flush(output);
        if (output->failure || fread(&captured, sizeof captured, 1, stream) != 1 ||
            captured.fate_length > HG_MAX_FATE || captured.length > sizeof bytes ||
            fread(fate, 1, captured.fate_length, stream) != captured.fate_length ||
            fread(bytes, 1, captured.length, stream) != captured.length)
            break;
        skipped = captured.skipped;
        if (!captured.fate_length)
            continue;
        fate[captured.fate_length] = '\0';
        char *comment = hg_printable(fate);
        struct hg_record record = {bytes, captured.length, captured.wire_length, captured.time, DLT_EN10MB};
        hg_output_pcapng_record(output, &record, 0, comment);
        free(comment);
    }
    return skipped;
}

static int write_capture(FILE *stream, const char *path, uint64_t count, struct hg_error *error)
{
    struct hg_output output = {.file = open_file(path, error)};
    if (!output.file)
        return -1;
    setvbuf(output.file, NULL, _IONBF, 0);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    signalled_socket = fileno(stream);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    hg_output_pcapng_header(&output);
    hg_output_pcapng_interface(&output, DLT_EN10MB);
    fputs("headgatectl: capturing\n", stderr);

    uint64_t skipped = copy_frames(stream, &output, count);
    hg_output_close(&output);
    fprintf(stderr, "headgatectl: %s frame%s captured, %s skipped\n",
            hg_figure_count((long long)output.frames).text, hg_plural(output.frames),
            hg_figure_count((long long)skipped).text);
    if (output.failure && output.failure != EPIPE)
        return hg_fail(error, "%.500s: %s; make room, or give -w another file", path,
                       strerror(output.failure));
    if (!output.failure && !interrupted && output.frames < count)
        return hg_fail(error, "the capture was ended from the other side; see whether headgate still runs");
    return 0;
}

int hg_ctl_capture(struct hg_invocation *invocation, struct hg_error *error)
{
    const char *path = invocation->options[HG_CTL_WRITE], *limit = invocation->options[HG_CTL_COUNT];
    uint64_t count = UINT64_MAX;
    if (!path)
        return hg_refuse(error, "capture: -w is missing; write -w FILE, or -w - for a pipe");
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return hg_refuse(error,
                         "-w -: standard output is a terminal; pipe it into tcpdump -r - or tshark -r -");
    if (limit && hg_parse_count(limit, 1, INT64_MAX, &count, error))
        return hg_error_locate(error, "-c");
    json_t *request = request_of(invocation, error);
    invocation->client.patient = invocation->client.keeps_stream = true;
    json_t *reply = request ? hg_ctl_ask(&invocation->client, "capture", request, error) : NULL;
    FILE *stream = invocation->client.stream;
    /* The frames follow the newline that ends the reply. */
    if (reply)
        getc(stream);
    int result = reply ? write_capture(stream, path, count, error) : -1;
    json_decref(reply);
    if (stream)
        fclose(stream);
    return result;
}
