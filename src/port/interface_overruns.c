#include "port/interface_overruns.h"

#include <net/if.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "base/list.h"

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

void hg_overruns_update(struct hg_overruns *overruns, const char *name, int index)
{
    uint64_t missed, fifo, over, length, crc;
    if (!is_shown(name, (unsigned)index) || !read_attribute(name, "statistics/rx_length_errors", &length) ||
        !read_attribute(name, "statistics/rx_crc_errors", &crc) ||
        !read_attribute(name, "statistics/rx_missed_errors", &missed) ||
        !read_attribute(name, "statistics/rx_fifo_errors", &fifo) ||
        !read_attribute(name, "statistics/rx_over_errors", &over))
        return;
    /* Drivers differ in which counter of overruns they use, and some count one frame in several. */
    uint64_t count = MAX(missed, MAX(fifo, over)) + length + crc;
    if (index == overruns->index && count > overruns->last)
        overruns->total += count - overruns->last;
    overruns->last = count;
    overruns->index = index;
}
