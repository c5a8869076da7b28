#include "eal/cpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"

cpu_set_t hg_isolated_cpus(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    char list[1024];
    hg_read_first_line("/sys/devices/system/cpu/isolated", list, sizeof list);
    for (char *rest = list, *range; (range = strsep(&rest, ",")) && *range;) {
        unsigned long cpu = strtoul(range, &range, 10),
                      last = *range == '-' ? strtoul(range + 1, NULL, 10) : cpu;
        for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}
