/* What headgate-gen and headgate-count share: their command line, their report and their way to stop. */
#pragma once

#include <getopt.h>
#include <signal.h>
#include <stdint.h>

#include "base/error.h"
#include "base/list.h"

/* The last entries of every table of options. */
#define HG_TOOL_OPTIONS                                                                                      \
    {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'},                                   \
    {                                                                                                        \
        0                                                                                                    \
    }

struct hg_tool {
    const char *help;
    const char *letters; /* for getopt, starting with "+:hV" */
    const struct option *options;
    int (*take)(void *settings, int option, char *value, struct hg_error *error);
};

/* Reads "[EAL flags --] options", and appends the flags to eal. Exits after --help and --version. */
int hg_tool_parse(const struct hg_tool *tool, int argc, char *argv[], void *settings, struct hg_strings *eal,
                  struct hg_error *error);

/* Set by SIGINT and SIGTERM, once the EAL has been started by hg_tool_start. */
extern volatile sig_atomic_t hg_tool_stopping;

/* Installs the signal handlers and starts the EAL. The port may be NULL. Returns 0 or -1. */
int hg_tool_start(const struct hg_strings *eal, char *port, struct hg_error *error);

/* Lets others have the CPU for longer, the more attempts in a row have found nothing to do. */
void hg_tool_back_off(unsigned attempts);

/* Prints "VERB N packets, N bytes in N s: N Mpps, N Gbit/s". */
void hg_tool_report(const char *verb, uint64_t packets, uint64_t bytes, uint64_t nanoseconds);
