#include "eal/log.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#define RESERVE_HUGEPAGES                                                                                    \
    "reserve and mount some with 'headgate-host apply' or 'dpdk-hugepages.py --setup 2G', or try the EAL "   \
    "flags --no-huge -m 1024, which ring and suricata sensors cannot use"
#define CHOOSE_LCORES "name CPUs that this process may use, as in -l 0,1 or --lcores 0@0,1@1,2@1"
#define SEE_MANUAL "see 'EAL flags' in headgate(8)"

/* The first row whose words DPDK said explains the failure. */
static const struct diagnosis {
    const char *words;
    enum hg_status status;
    const char *cause, *cure;
} diagnoses[] = {
    {"please check specified cores", HG_BAD_USAGE, "the lcore set names a missing CPU", CHOOSE_LCORES},
    {" unavailable\n", HG_BAD_USAGE, "the lcore set names a missing CPU", CHOOSE_LCORES},
    {"Cannot set affinity", HG_BAD_USAGE, "the lcore set names a forbidden CPU", CHOOSE_LCORES},
    {"RTE_MAX_LCORE", HG_BAD_USAGE, "an lcore id is too high", CHOOSE_LCORES},
    {"invalid core", HG_BAD_USAGE, "the lcore set is not valid", CHOOSE_LCORES},
    {"for --lcores", HG_BAD_USAGE, "the lcore set is not valid", CHOOSE_LCORES},
    {"Main lcore", HG_BAD_USAGE, "--main-lcore is not in the lcore set", "name one that is"},
    {"failed to parse device", HG_BAD_USAGE, "no driver knows a device in the EAL flags",
     "write it like -a 0000:3b:00.0 or --vdev net_af_packet0,iface=eth1, and install its driver"},
    {"Error creating '", HG_FAILED, "DPDK cannot make its runtime directory",
     "set RUNTIME_DIRECTORY to a directory that this user may write to"},
    {"Invalid 'command line'", HG_BAD_USAGE, "the EAL flags are not valid", SEE_MANUAL},
    {"Cannot init plugins", HG_BAD_USAGE, "a driver cannot be loaded", "check the EAL flag -d"},
    {"another primary", HG_FAILED, "--file-prefix is in use", "stop that process, or choose another prefix"},
    {"version mismatch", HG_FAILED, "the primary process has another DPDK", "build both against one version"},
    {"Permission denied", HG_FAILED, "this user may not use a file that DPDK needs",
     "run as root, or give the user a hugetlbfs directory (--huge-dir) and a RUNTIME_DIRECTORY"},
    {"Cannot get hugepage information", HG_FAILED, "no hugepages are both free and mounted",
     RESERVE_HUGEPAGES},
    {"Not enough memory", HG_FAILED, "there are too few free hugepages",
     "ask for less with -m or --socket-mem, or " RESERVE_HUGEPAGES},
    {"Cannot init memory", HG_FAILED, "DPDK cannot map its memory",
     "ask for less with -m or --socket-mem, lift any limit on address space, or reserve more hugepages"},
    {"rte_service_init", HG_FAILED, "there are too few free hugepages", RESERVE_HUGEPAGES},
    {"", HG_FAILED, "DPDK did not start", "the EAL flag --log-level=lib.eal:debug shows more"},
};

/* A secondary allocates nothing at first: it maps what its primary has. */
static const struct diagnosis nothing_shared = {
    "", HG_FAILED, "the primary process's memory cannot be mapped",
    "start the primary on hugepages, without --no-huge, --in-memory or --huge-unlink"};

static char said[16384];
static size_t said_length;
static const char *first_error;
static atomic_bool starting;
static bool show_all;
static FILE *real_stdout, *real_stderr;

/* The stream's own lock keeps DPDK's threads apart. */
static ssize_t write_log(void *unused __rte_unused, const char *text, size_t length)
{
    if (show_all || !starting)
        fwrite(text, 1, length, real_stderr);
    int level = rte_log_cur_msg_loglevel();
    if (starting && level <= (int)RTE_LOG_NOTICE && length < sizeof said - said_length) {
        if (!first_error && level <= (int)RTE_LOG_ERR)
            first_error = said + said_length;
        memcpy(said + said_length, text, length);
        said_length += length;
    }
    return (ssize_t)length;
}

/* The whole line around a place in what was said. It lasts until the next call. */
static const char *line_at(const char *place)
{
    static char line[256];
    while (place > said && place[-1] != '\n')
        place--;
    if (strncmp(place, "EAL: ", 5) == 0)
        place += 5;
    snprintf(line, sizeof line, "%.*s", (int)strcspn(place, "\n"), place);
    return line;
}

const char *hg_eal_first_error(void)
{
    return first_error ? line_at(first_error) : NULL;
}

static int explain(struct hg_error *error)
{
    const struct diagnosis *row = diagnoses;
    while (!strstr(said, row->words))
        row++;
    if (rte_eal_process_type() == RTE_PROC_SECONDARY && strstr(row->cure, "hugepages"))
        row = &nothing_shared;
    /* DPDK names what is wrong with a flag first, and only sums up afterwards. */
    const char *line = row->words[0] == '\0' || row->status == HG_BAD_USAGE
                           ? hg_eal_first_error()
                           : line_at(strstr(said, row->words));
    hg_error_set(error, row->status, "%s (DPDK: %s); %s", row->cause, line ? line : rte_strerror(rte_errno),
                 row->cure);
    return -1;
}

static void restore_streams(void)
{
    stdout = real_stdout;
    stderr = real_stderr;
    starting = false;
}

/* DPDK panics over some bad input. abort() raises the signal itself, so any function may be called here. */
static void report_panic(int signal __rte_unused)
{
    struct hg_error error;
    restore_streams();
    explain(&error);
    _exit(hg_error_report(&error));
}

int hg_eal_init_quietly(int count, char *const arguments[], bool verbose, struct hg_error *error)
{
    /* DPDK writes its usage to stdout and its alerts to stderr. A driver may keep either, so they stay open.
     */
    FILE *nowhere = hg_need(fopencookie(NULL, "w", (cookie_io_functions_t){0}));
    FILE *log = hg_need(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log}));
    real_stdout = stdout;
    real_stderr = stderr;
    show_all = verbose;
    starting = true;
    stdout = stderr = nowhere;
    rte_openlog_stream(log);

    char **shuffled = hg_need(calloc((size_t)count + 1, sizeof(char *)));
    memcpy(shuffled, arguments, (size_t)count * sizeof(char *));
    struct sigaction before, during = {.sa_handler = report_panic};
    sigaction(SIGABRT, &during, &before);
    int result = rte_eal_init(count, shuffled);
    sigaction(SIGABRT, &before, NULL);
    free(shuffled);

    restore_streams();
    if (!verbose)
        rte_log_set_global_level(RTE_LOG_ERR);
    return result < 0 ? explain(error) : 0;
}
