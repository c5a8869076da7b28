#include "eal/cpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cpu_set_t hg_isolated_cpus(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    char list[1024] = "";
    FILE *file = fopen("/sys/devices/system/cpu/isolated", "re");
    if (file && !fgets(list, sizeof list, file))
        *list = '\0';
    if (file)
        fclose(file);
    for (char *rest = list, *range; (range = strsep(&rest, ",\n")) && *range;) {
        unsigned long cpu = strtoul(range, &range, 10),
                      last = *range == '-' ? strtoul(range + 1, NULL, 10) : cpu;
        for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}
