#include "gen/tool.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_pause.h>

#include "base/text.h"
#include "eal/eal.h"

#define SPINS 32
#define YIELDS 64
#define LONGEST_NAP_MICROSECONDS 500u

volatile sig_atomic_t hg_tool_stopping;

static const char *option_name(const struct option *options, int value)
{
    while (options->val != value)
        options++;
    return options->name;
}

static int refuse_word(const struct option *options, const char *word, struct hg_error *error)
{
    struct hg_strings names = {0};
    for (; options->name; options++)
        hg_strings_add(&names, options->name);
    const char *meant = hg_nearest(word + strspn(word, "-"), (const char *const *)names.items, names.count);
    if (meant)
        hg_error_set(error, HG_BAD_USAGE,
                     "'%.80s' is not an option; did you mean --%s? EAL flags go before --", word, meant);
    else
        hg_error_set(error, HG_BAD_USAGE,
                     "'%.80s' is not an option; --help lists them. EAL flags go before --", word);
    hg_strings_clear(&names);
    return -1;
}

int hg_tool_parse(const struct hg_tool *tool, int argc, char *argv[], void *settings, struct hg_strings *eal,
                  struct hg_error *error)
{
    int divider = 0;
    for (int i = 1; i < argc && !divider; i++)
        if (strcmp(argv[i], "--") == 0)
            divider = i;
    for (int i = 1; i < divider; i++)
        hg_strings_add(eal, argv[i]);

    for (optind = divider + 1; optind < argc;) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, tool->letters, tool->options, NULL);
        if (option == 'h')
            fputs(tool->help, stdout);
        if (option == 'V')
            printf("%s %s\n", program_invocation_short_name, HG_VERSION);
        if (option == 'h' || option == 'V')
            exit(HG_DONE);
        if (option == ':')
            return hg_refuse(error, "%.80s needs a value; see --help", word);
        if (option == '?' || option == -1)
            return refuse_word(tool->options, word, error);
        if (tool->take(settings, option, optarg, error))
            return hg_error_locate(error, "--%s", option_name(tool->options, option));
    }
    return 0;
}

static void note_stop(int number)
{
    hg_tool_stopping = number;
}

int hg_tool_start(const struct hg_strings *eal, char *port, struct hg_error *error)
{
    struct sigaction action = {.sa_handler = note_stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    return hg_eal_start(eal->items, eal->count, &port, port ? 1 : 0, error);
}

void hg_tool_back_off(unsigned attempts)
{
    if (attempts < SPINS)
        rte_pause();
    else if (attempts < SPINS + YIELDS)
        sched_yield();
    else
        usleep(RTE_MIN(attempts - SPINS - YIELDS + 1, LONGEST_NAP_MICROSECONDS));
}

void hg_tool_report(const char *verb, uint64_t packets, uint64_t bytes, uint64_t nanoseconds)
{
    double time = nanoseconds ? (double)nanoseconds : 1;
    printf("%s %" PRIu64 " packets, %" PRIu64 " bytes in %.3f s: %.3f Mpps, %.3f Gbit/s\n", verb, packets,
           bytes, time / HG_SECOND, (double)packets * 1e3 / time, (double)bytes * 8 / time);
}
