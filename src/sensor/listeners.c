#include "sensor/listeners.h"

#include <stdio.h>
#include <stdlib.h>

#include <linux/if_ether.h>

#include "base/error.h"

static struct {
    uint64_t read_at;
    size_t count;
    unsigned *interfaces;
} listeners;

/* A line has the columns "sk RefCnt Type Proto Iface ...". */
static void add_listener(const char *line)
{
    int skipped = 0;
    sscanf(line, "%*s %*s %*s %n", &skipped);
    char *rest;
    if (strtoul(line + skipped, &rest, 16) != ETH_P_ALL)
        return;
    listeners.interfaces =
        hg_need(reallocarray(listeners.interfaces, listeners.count + 1, sizeof *listeners.interfaces));
    listeners.interfaces[listeners.count++] = (unsigned)strtoul(rest, NULL, 10);
}

bool hg_has_listener(unsigned interface, uint64_t now)
{
    /* If the process is out of descriptors for a moment, the last list stays in use. */
    FILE *file = now == listeners.read_at ? NULL : fopen("/proc/self/net/packet", "re");
    if (file) {
        listeners.read_at = now;
        listeners.count = 0;
        for (char line[256]; fgets(line, sizeof line, file);)
            add_listener(line);
        fclose(file);
    }
    for (size_t i = 0; i < listeners.count; i++)
        if (listeners.interfaces[i] == interface)
            return true;
    return false;
}
