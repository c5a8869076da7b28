#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "gen/sender.h"
#include "gen/tool.h"

#define DAY (86400 * HG_SECOND)

static const char help[] =
    "Usage: headgate-gen [EAL flags --] [options]\n"
    "Sends made-up conversations, or a capture, out of a port, and reports what the port accepted.\n"
    "\n"
    "  -o, --output PORT        an interface, or a DPDK number or device name (0)\n"
    "      --rate RATE          in packets or bits, such as 500kpps or 30Gbps (as fast as it can)\n"
    "  -n, --count N            end after N packets\n"
    "  -t, --duration DURATION  end after this time\n"
    "      --lossy              drop what a full port refuses, rather than wait for it\n"
    "      --linger DURATION    keep the port up for this long at the end (500ms)\n"
    "Made-up traffic, between 10.0.0.0/10 and 172.16.0.0/12:\n"
    "      --mix MIX            uniform, realistic, elephants, syn-flood or churn (uniform)\n"
    "      --flows N            connections alive at a time (1000)\n"
    "      --size N|imix        of frames with data, counting the FCS (64 if uniform, else imix)\n"
    "      --wrap WRAP          none, vlan, qinq, vxlan, gre or gtp-u (none)\n"
    "      --ipv6               put fd00::/96 before the addresses\n"
    "      --seed N             the same seed gives the same frames (1)\n"
    "A capture:\n"
    "      --replay FILE        pcap or pcapng with Ethernet frames; its time stamps are ignored\n"
    "      --loops N            how often (1)\n"
    "\n"
    "  -h, --help\n"
    "  -V, --version\n"
    "\n"
    "Examples:\n"
    "  headgate-gen -o 0000:3b:00.0 --size 1500 --rate 30Gbps --duration 10m\n"
    "  headgate-gen --vdev net_memif0,role=client -- --mix elephants --flows 100k --count 50M\n"
    "  headgate-gen --no-huge --vdev net_pcap0,tx_pcap=mix.pcap -- --mix realistic --count 100k\n";

enum { RATE = 256, LOSSY, LINGER, REPLAY, LOOPS, MIX, FLOWS, SIZE, WRAP, IPV6, SEED };

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"rate", required_argument, NULL, RATE},
    {"count", required_argument, NULL, 'n'},
    {"duration", required_argument, NULL, 't'},
    {"lossy", no_argument, NULL, LOSSY},
    {"linger", required_argument, NULL, LINGER},
    {"replay", required_argument, NULL, REPLAY},
    {"loops", required_argument, NULL, LOOPS},
    {"mix", required_argument, NULL, MIX},
    {"flows", required_argument, NULL, FLOWS},
    {"size", required_argument, NULL, SIZE},
    {"wrap", required_argument, NULL, WRAP},
    {"ipv6", no_argument, NULL, IPV6},
    {"seed", required_argument, NULL, SEED},
    HG_TOOL_OPTIONS,
};

struct settings {
    struct hg_sender_options sender;
    const char *replay;
    uint64_t loops, mix, flows, size, wrap, seed;
    bool ipv6, size_given, model_given;
};

static int parse_choice(const char *text, const char *const names[], size_t count, uint64_t *choice,
                        struct hg_error *error)
{
    for (*choice = 0; *choice < count; ++*choice)
        if (strcasecmp(text, names[*choice]) == 0)
            return 0;
    const char *meant = hg_nearest(text, names, count);
    if (!meant)
        return hg_refuse(error, "'%.80s' is not known; --help lists the choices", text);
    return hg_refuse(error, "'%.80s' is not known; did you mean %s?", text, meant);
}

static int parse_rate(char *text, struct hg_sender_options *sender, struct hg_error *error)
{
    size_t length = strlen(text);
    char *unit = text + (length > 3 ? length - 3 : length);
    sender->in_bits = strcasecmp(unit, "bps") == 0;
    if (!sender->in_bits && strcasecmp(unit, "pps") != 0)
        return hg_refuse(error, "'%.80s' has no unit; end it in pps or bps, as in 500kpps or 30Gbps", text);
    char *number = hg_need(strndup(text, unit - text));
    int result = hg_parse_count(number, 1, 1000 * HG_SECOND, &sender->rate, error);
    free(number);
    return result;
}

static int take_model(struct settings *settings, int option, const char *value, struct hg_error *error)
{
    settings->model_given = true;
    switch (option) {
    case MIX:
        return parse_choice(value, hg_mix_names, HG_MIX_COUNT, &settings->mix, error);
    case WRAP:
        return parse_choice(value, hg_wrap_names, HG_WRAP_COUNT, &settings->wrap, error);
    case FLOWS:
        return hg_parse_count(value, 1, UINT32_MAX, &settings->flows, error);
    case SEED:
        return hg_parse_number(value, 0, UINT64_MAX, &settings->seed, error);
    case SIZE:
        settings->size_given = true;
        settings->size = HG_TRAFFIC_IMIX;
        if (strcasecmp(value, "imix") == 0)
            return 0;
        return hg_parse_number(value, HG_TRAFFIC_MIN_SIZE, HG_TRAFFIC_MAX_SIZE, &settings->size, error);
    default:
        settings->ipv6 = true;
        return 0;
    }
}

static int take(void *context, int option, char *value, struct hg_error *error)
{
    struct settings *settings = context;
    switch (option) {
    case 'o':
        settings->sender.port = value;
        return 0;
    case LOSSY:
        settings->sender.lossy = true;
        return 0;
    case REPLAY:
        settings->replay = value;
        return 0;
    case RATE:
        return parse_rate(value, &settings->sender, error);
    case 'n':
        return hg_parse_count(value, 1, INT64_MAX, &settings->sender.count, error);
    case 't':
        return hg_parse_duration(value, HG_MILLISECOND, 365 * DAY, &settings->sender.duration, error);
    case LINGER:
        return hg_parse_duration(value, 0, 365 * DAY, &settings->sender.linger, error);
    case LOOPS:
        return hg_parse_count(value, 1, INT64_MAX, &settings->loops, error);
    default:
        return take_model(settings, option, value, error);
    }
}

static int open_source(const struct settings *settings, struct hg_source *source, struct hg_error *error)
{
    if (settings->replay && settings->model_given)
        return hg_refuse(error,
                         "--replay sends a capture as it is; leave out the options for made-up traffic");
    if (settings->replay)
        return hg_source_replay(source, settings->replay, settings->loops ? settings->loops : 1, error);
    if (settings->loops)
        return hg_refuse(error,
                         "--loops goes with --replay; limit made-up traffic with --count or --duration");
    unsigned usual_size = settings->mix == HG_MIX_UNIFORM ? HG_TRAFFIC_MIN_SIZE : HG_TRAFFIC_IMIX;
    hg_source_model(source, &(struct hg_traffic_options){
                                .mix = settings->mix,
                                .wrap = settings->wrap,
                                .ipv6 = settings->ipv6,
                                .size = settings->size_given ? settings->size : usual_size,
                                .flows = settings->flows,
                                .seed = settings->seed,
                            });
    return 0;
}

int main(int argc, char *argv[])
{
    struct settings settings = {
        .sender = {.port = "0", .count = UINT64_MAX, .duration = UINT64_MAX, .linger = 500 * HG_MILLISECOND},
        .flows = 1000,
        .seed = 1,
    };
    const struct hg_tool tool = {help, "+:hVo:n:t:", options, take};
    struct hg_strings eal = {0};
    struct hg_source source = {0};
    struct hg_error error;
    bool failed = hg_tool_parse(&tool, argc, argv, &settings, &eal, &error) ||
                  open_source(&settings, &source, &error) ||
                  hg_tool_start(&eal, settings.sender.port, &error) ||
                  hg_sender_run(&settings.sender, &source, &error);
    hg_source_close(&source);
    hg_strings_clear(&eal);
    return failed ? hg_error_report(&error) : HG_DONE;
}
