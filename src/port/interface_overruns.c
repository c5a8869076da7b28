#include "port/interface_overruns.h"

#include <err.h>
#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/list.h"
#include "port/ethtool.h"

#define INTERVAL_MS 200

enum kind { MISSED, FIFO, OVER, DRIVERS_OWN, LENGTH, CRC, KINDS };

struct hg_overruns {
    const char *name;
    int socket, stop;
    pthread_t thread;
    _Atomic uint64_t total;

    unsigned index;         /* of the interface that was read last; 0 if there was none */
    uint64_t last[KINDS];   /* its counts at that time */
    uint64_t growth[KINDS]; /* since the start */
};

static bool read_attribute(const char *name, const char *attribute, uint64_t *value)
{
    char *path = hg_format("/sys/class/net/%s/%s", name, attribute), line[32];
    bool has_line = hg_read_first_line(path, line, sizeof line);
    free(path);
    if (has_line)
        *value = strtoull(line, NULL, 10);
    return has_line;
}

/* sysfs may show another network namespace, with another interface of this name. */
static bool is_shown(const char *name, unsigned index)
{
    uint64_t shown_index;
    return read_attribute(name, "ifindex", &shown_index) && shown_index == index;
}

unsigned hg_nic_mtu(const char *name)
{
    char *device = hg_format("/sys/class/net/%s/device", name);
    bool is_nic = access(device, F_OK) == 0 && is_shown(name, if_nametoindex(name));
    free(device);
    uint64_t mtu;
    return is_nic && read_attribute(name, "mtu", &mtu) ? (unsigned)mtu : 0;
}

/* Returns false if the interface is gone, or one of its counts could not be read. */
static bool read_counts(const struct hg_overruns *overruns, unsigned index, uint64_t counts[KINDS])
{
    const char *name = overruns->name;
    struct hg_driver_overruns own;
    if (!is_shown(name, index) || !hg_read_driver_overruns(overruns->socket, name, &own))
        return false;
    counts[DRIVERS_OWN] = own.count;
    return (!own.in_rx_dropped || read_attribute(name, "statistics/rx_dropped", &counts[DRIVERS_OWN])) &&
           read_attribute(name, "statistics/rx_length_errors", &counts[LENGTH]) &&
           read_attribute(name, "statistics/rx_crc_errors", &counts[CRC]) &&
           read_attribute(name, "statistics/rx_missed_errors", &counts[MISSED]) &&
           read_attribute(name, "statistics/rx_fifo_errors", &counts[FIFO]) &&
           read_attribute(name, "statistics/rx_over_errors", &counts[OVER]);
}

/* The first reading of an interface only notes where its counts stand. */
static void update(struct hg_overruns *overruns)
{
    unsigned index = if_nametoindex(overruns->name);
    uint64_t counts[KINDS], *growth = overruns->growth;
    if (!read_counts(overruns, index, counts))
        return;
    for (unsigned kind = 0; kind < KINDS; kind++) {
        if (index == overruns->index && counts[kind] > overruns->last[kind])
            growth[kind] += counts[kind] - overruns->last[kind];
        overruns->last[kind] = counts[kind];
    }
    overruns->index = index;
    /* Drivers differ in which counter of overruns they use, and some count one frame in several. */
    overruns->total = MAX(MAX(growth[MISSED], growth[FIFO]), MAX(growth[OVER], growth[DRIVERS_OWN])) +
                      growth[LENGTH] + growth[CRC];
}

static void *keep_counting(void *argument)
{
    struct hg_overruns *overruns = argument;
    struct pollfd stop = {.fd = overruns->stop, .events = POLLIN};
    while (poll(&stop, 1, INTERVAL_MS) <= 0)
        update(overruns);
    return NULL;
}

struct hg_overruns *hg_overruns_start(const char *name, int socket)
{
    struct hg_overruns *overruns = hg_need(calloc(1, sizeof *overruns));
    overruns->name = name;
    overruns->socket = socket;
    update(overruns);
    overruns->stop = eventfd(0, EFD_CLOEXEC);
    if (overruns->stop < 0 || (errno = pthread_create(&overruns->thread, NULL, keep_counting, overruns)))
        err(EXIT_FAILURE, "cannot start a thread");
    pthread_setname_np(overruns->thread, "hg.overruns");
    return overruns;
}

uint64_t hg_overruns_total(const struct hg_overruns *overruns)
{
    return overruns->total;
}

void hg_overruns_stop(struct hg_overruns *overruns)
{
    if (!overruns)
        return;
    eventfd_write(overruns->stop, 1);
    pthread_join(overruns->thread, NULL);
    close(overruns->stop);
    free(overruns);
}
