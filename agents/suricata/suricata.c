#include "agents/suricata/suricata.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jansson.h>
#include <rte_eal_memconfig.h>
#include <rte_ethdev.h>
#include <rte_tailq.h>

#include <headgate/limits.h>

#include "secondary/quoting.h"
#include "serve/escape.h"

struct port {
    char name[RTE_ETH_NAME_MAX_LEN];
};

static struct port port_of(const struct hg_sensor_config *sensor)
{
    struct port port;
    snprintf(port.name, sizeof port.name, HG_SURICATA_PORT_PREFIX "%.32s", sensor->target);
    return port;
}

/* Suricata 7 makes mempool_PORT, and 8 makes mp_QUEUE_PORT for each queue. */
static bool is_pool_of(const char *pool, const struct port *port)
{
    int skipped = 0;
    sscanf(pool, "mempool_%n", &skipped);
    sscanf(pool, "mp_%*[0-9]_%n", &skipped);
    return skipped && strcmp(pool + skipped, port->name) == 0;
}

struct pools {
    struct rte_mempool *items[HG_MAX_SURICATA_THREADS];
    unsigned count;
    uintptr_t creator_address;
};

/* rte_mempool_lookup and rte_mempool_walk do not keep another process from freeing the pool meanwhile. */
static struct pools find_pools(const struct port *port)
{
    struct rte_tailq_head *all = rte_eal_tailq_lookup("RTE_MEMPOOL");
    struct rte_tailq_entry *entry;
    struct pools found = {0};
    rte_mcfg_tailq_read_lock();
    TAILQ_FOREACH (entry, &all->tailq_head, next) {
        struct rte_mempool *pool = entry->data;
        if (!is_pool_of(pool->name, port) || found.count == RTE_DIM(found.items))
            continue;
        found.items[found.count++] = pool;
        if (!STAILQ_EMPTY(&pool->mem_list))
            found.creator_address = (uintptr_t)STAILQ_FIRST(&pool->mem_list)->free_cb;
    }
    rte_mcfg_tailq_read_unlock();
    return found;
}

/* Suricata makes its pool before it reads its first frame, and a second Suricata cannot make it again. */
static struct hg_port_pool find_port_pool(const struct hg_sensor_config *sensor)
{
    struct port port = port_of(sensor);
    struct pools pools = find_pools(&port);
    return (struct hg_port_pool){.exists = pools.count > 0, .creator_address = pools.creator_address};
}

static void free_chunk(struct rte_mempool_memhdr *chunk __rte_unused, void *zone)
{
    rte_memzone_free(zone);
}

/*
 * Suricata starts its flow manager after it has made all pools and workers. A worker's name ends in its
 * port's, of which the middle may be cut out: W#01-net_..east.
 */
static enum hg_certainty threads_name_port(const struct hg_strings *threads,
                                           const struct hg_sensor_config *sensor)
{
    if (!hg_strings_hold(threads, "FM#01"))
        return HG_UNKNOWN;
    struct port port = port_of(sensor);
    for (size_t i = 0; i < threads->count; i++) {
        const char *name = threads->items[i],
                   *end = strrchr(name, '.') ? strrchr(name, '.') : strchr(name, '-');
        if (strncmp(name, "W#", 2) != 0 || !end || strlen(++end) > strlen(port.name))
            continue;
        if (strcmp(strchr(port.name, '\0') - strlen(end), end) == 0)
            return HG_CERTAINLY;
    }
    return HG_CERTAINLY_NOT;
}

static void reset_port(const struct hg_sensor_config *sensor)
{
    struct port port = port_of(sensor);
    struct pools pools = find_pools(&port);
    uint16_t id;
    if (rte_eth_dev_get_port_by_name(port.name, &id) == 0)
        rte_eth_dev_stop(id);
    /* The first queue's pool is freed last, since a new Suricata may start as soon as that name is free. */
    while (pools.count--) {
        struct rte_mempool *pool = pools.items[pools.count];
        for (struct rte_mempool_memhdr *chunk = STAILQ_FIRST(&pool->mem_list); chunk;
             chunk = STAILQ_NEXT(chunk, next))
            /* The old callback is an address in the dead process. */
            chunk->free_cb = free_chunk;
        rte_mempool_free(pool);
    }
}

/* A JSON string is a YAML string too. */
static void write_setting(FILE *out, const char *key, const char *text)
{
    json_t *string = hg_json_text(text);
    fprintf(out, "%s: ", key);
    json_dumpf(string, out, JSON_ENCODE_ANY);
    fputc('\n', out);
    json_decref(string);
}

/* Suricata needs a CPU for each worker. If too few are spare, adds isolated ones, then forwarding ones. */
static cpu_set_t add_cpus_for_threads(cpu_set_t cpus, int threads, int online)
{
    for (int forwarding = 0; forwarding < 2; forwarding++)
        for (int cpu = 0; cpu < online && CPU_COUNT(&cpus) < threads; cpu++)
            if (forwarding || !hg_cpu_forwards(cpu))
                CPU_SET(cpu, &cpus);
    return cpus;
}

static void write_threading(FILE *out, cpu_set_t spare, int threads)
{
    int online = (int)sysconf(_SC_NPROCESSORS_ONLN), first = 0;
    while (!CPU_ISSET(first, &spare))
        first++;
    cpu_set_t workers = add_cpus_for_threads(spare, threads, online);
    if (CPU_COUNT(&workers) > threads)
        CPU_CLR(first, &workers);
    char *list = hg_cpu_list(&workers);
    char *beyond = CPU_COUNT(&workers) < online ? hg_format("%s", "") : hg_format(",%d", online);
    if (threads > online)
        hg_write_comment(out, "%d threads are too many for %d CPUs; lower the sensor's threads=.", threads,
                         online);
    else if (*beyond)
        hg_write_comment(
            out, "CPU %d does not exist, and is listed on purpose. Without it, no worker would use CPU %d.",
            online, first);
    fprintf(out,
            "# The workers avoid headgate's CPUs if enough others remain. If each has a core to itself, set\n"
            "# mode: exclusive.\n"
            "threading:\n"
            "  set-cpu-affinity: yes\n"
            "  cpu-affinity:\n"
            "    - management-cpu-set:\n"
            "        cpu: [%d]\n"
            "    - worker-cpu-set:\n"
            "        cpu: [%s%s]\n"
            "        mode: balanced\n",
            first, list, beyond);
    free(beyond);
    free(list);
}

/* Writes a configuration file for Suricata's --include. */
static void write_overlay(FILE *out, const struct hg_reader_environment *environment,
                          const struct hg_sensor_config *const sensors[], unsigned count __rte_unused)
{
    const struct hg_sensor_config *sensor = sensors[0];
    struct port port = port_of(sensor);
    fputs("%YAML 1.1\n---\n", out);
    hg_write_comment(out,
                     "Save this as /etc/suricata/headgate.yaml, then run as the primary's user:\n"
                     "%s suricata --dpdk --include /etc/suricata/headgate.yaml",
                     environment->run);
    fputs("dpdk:\n  eal-params:\n    proc-type: secondary\n    no-pci: \"\"\n", out);
    write_setting(out, "    file-prefix", environment->prefix);
    write_setting(out, "    huge-dir", environment->huge_dir);
    write_setting(out, "    lcores", environment->lcores);
    fputs("  interfaces:\n", out);
    write_setting(out, "    - interface", port.name);
    fprintf(out,
            "      threads: %u # one for each ring; with fewer, the rest are never read\n"
            "      mempool-size: %u # never used: the buffers are headgate's\n"
            "      mempool-cache-size: 1\n"
            "      rx-descriptors: 16\n"
            "      tx-descriptors: 16\n"
            "      copy-mode: none\n"
            "      copy-iface: none\n"
            "# A connection's two directions may carry different tags.\n"
            "vlan:\n"
            "  use-for-tracking: false\n",
            sensor->family_size, 64 * sensor->family_size - 1);
    write_threading(out, environment->cpus, (int)sensor->family_size);
}

const struct hg_reader_program hg_suricata_program = {
    .name = "suricata",
    .kind = HG_SENSOR_SURICATA,
    .write_instructions = write_overlay,
    .find_port_pool = find_port_pool,
    .threads_name_port = threads_name_port,
    .reset_port = reset_port,
};
