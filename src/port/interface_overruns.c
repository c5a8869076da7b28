#include "port/interface_overruns.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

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

void hg_overruns_update(struct hg_overruns *overruns, const char *name, int index)
{
    /* sysfs may show another network namespace, with another interface of this name. */
    uint64_t shown_index, missed, fifo, over;
    if (!read_attribute(name, "ifindex", &shown_index) || shown_index != (uint64_t)index ||
        !read_attribute(name, "statistics/rx_missed_errors", &missed) ||
        !read_attribute(name, "statistics/rx_fifo_errors", &fifo) ||
        !read_attribute(name, "statistics/rx_over_errors", &over))
        return;
    /* Drivers differ in which of these they use, and some count one frame in several. */
    uint64_t count = MAX(missed, MAX(fifo, over));
    if (index == overruns->index && count > overruns->last)
        overruns->total += count - overruns->last;
    overruns->last = count;
    overruns->index = index;
}
