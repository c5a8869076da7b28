#include <headgate/limits.h>

#include "base/text.h"
#include "gen/counter.h"
#include "gen/tool.h"

static const char help[] =
    "Usage: headgate-count [EAL flags --] -r NAME... [-w FILE] [--burn DURATION] [--pause DURATION]\n"
    "A minimal sensor: reads rings of headgate or headgate-agent until it is stopped, and counts.\n"
    "\n"
    "  -r, --ring NAME       the ring of the sensor ring:NAME; repeatable\n"
    "  -w, --write FILE      write the frames to a new pcap file\n"
    "      --burn DURATION   spend this long on each packet, as a slow sensor would\n"
    "      --pause DURATION  sleep this long whenever the rings are empty, to share a CPU\n"
    "  -h, --help\n"
    "  -V, --version\n"
    "\n"
    "It runs as a secondary process, so it needs the primary's user, --file-prefix and RUNTIME_DIRECTORY.\n"
    "\n"
    "Examples:\n"
    "  headgate-count --file-prefix=headgate -- -r probe0 -r probe1\n"
    "  headgatectl run probe -- headgate-count -l 3 --file-prefix=headgate -- -r probe --burn 5us\n";

static const struct option options[] = {
    {"ring", required_argument, NULL, 'r'},
    {"write", required_argument, NULL, 'w'},
    {"burn", required_argument, NULL, 'b'},
    {"pause", required_argument, NULL, 'p'},
    HG_TOOL_OPTIONS,
};

static int take(void *settings, int option, char *value, struct hg_error *error)
{
    struct hg_counter_options *counter = settings;
    if (option == 'b')
        return hg_parse_duration(value, 0, HG_SECOND, &counter->burn, error);
    if (option == 'p')
        return hg_parse_duration(value, HG_MICROSECOND, 10 * HG_MILLISECOND, &counter->pause, error);
    if (option == 'w')
        counter->capture = value;
    else if (hg_strings_hold(&counter->rings, value))
        return hg_refuse(error, "'%.80s' is given twice; name each ring once", value);
    else if (counter->rings.count == HG_MAX_SENSORS)
        return hg_refuse(error, "no primary has more than %d rings; name fewer", HG_MAX_SENSORS);
    else
        hg_strings_add(&counter->rings, value);
    return 0;
}

static int run(int argc, char *argv[], struct hg_counter_options *counter, struct hg_strings *eal,
               struct hg_error *error)
{
    if (hg_tool_parse(&(struct hg_tool){help, "+:hVr:w:", options, take}, argc, argv, counter, eal, error))
        return -1;
    if (!counter->rings.count)
        return hg_refuse(error, "no ring to read; name one with -r NAME");
    hg_strings_add(eal, "--proc-type=secondary");
    return hg_tool_start(eal, NULL, error) || hg_counter_run(counter, error);
}

int main(int argc, char *argv[])
{
    struct hg_counter_options counter = {0};
    struct hg_strings eal = {0};
    struct hg_error error;
    int status = run(argc, argv, &counter, &eal, &error) ? hg_error_report(&error) : HG_DONE;
    hg_strings_clear(&counter.rings);
    hg_strings_clear(&eal);
    return status;
}
