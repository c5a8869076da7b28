#include "secondary/claims.h"

#include <sys/param.h>

/* What the process's command line says about this ring. */
static enum hg_access access_of(const struct hg_ring_reader *reader, const struct hg_watched_ring *ring)
{
    const struct hg_sensor_config *sensor = &ring->config;
    const struct hg_secondary *process = &reader->process;
    if (process->reads == HG_READS_NAMED_RINGS && sensor->kind == HG_SENSOR_RING)
        return hg_strings_hold(&process->rings, sensor->target) ? HG_READS : HG_CANNOT_READ;
    /*
     * A port's mempool points into the code of the process that created it. If we know where this process has
     * that code, release_buffers can tell whether it took the port. If we do not, and it has a runner, it is
     * taken to read only the ports that its runner registered (see hg_claims_add_reader).
     */
    if (process->reads == HG_READS_PORTS && ring->port_program && !reader->took_all_ports)
        return process->mempool_code.start || !reader->has_runner ? HG_HAS_NOT_TAKEN_PORT : HG_CANNOT_READ;
    return process->reads == HG_READS_ANYTHING && !reader->has_runner ? HG_MAY_READ : HG_CANNOT_READ;
}

void hg_claims_add_ring(struct hg_claims *claims)
{
    unsigned index = claims->ring_count++;
    const struct hg_watched_ring *ring = &claims->rings[index];
    struct hg_ring_reader *reader;
    LIST_FOREACH (reader, &claims->readers, link)
        reader->on_ring[index] = (struct hg_claim){access_of(reader, ring), ring->position};
}

void hg_claims_add_reader(struct hg_claims *claims, struct hg_ring_reader *reader, const bool registered[])
{
    for (unsigned i = 0; i < claims->ring_count; i++) {
        const struct hg_watched_ring *ring = &claims->rings[i];
        reader->on_ring[i] = (struct hg_claim){access_of(reader, ring), ring->position};
        /*
         * The process reads what its runner registered, unless its command line names rings. Those names take
         * precedence, because a wrapper script may start one reader for each registered ring.
         */
        if (registered[i] && reader->process.reads == HG_READS_ANYTHING)
            reader->on_ring[i].access = HG_READS;
        if (registered[i] && reader->process.reads == HG_READS_PORTS)
            reader->on_ring[i].access = HG_HAS_NOT_TAKEN_PORT;
    }
    LIST_INSERT_HEAD(&claims->readers, reader, link);
}

/*
 * Lets the ring reuse every buffer that no living process can hold. Returns whether the pool on the ring's
 * port may belong to a living process.
 */
static bool release_buffers(struct hg_claims *claims, unsigned index)
{
    struct hg_watched_ring *ring = &claims->rings[index];
    uintptr_t creator = ring->pool.creator_address;
    uint64_t holds_from = ring->position = ring->next_position;
    bool pool_in_use = false, has_reader = false;
    struct hg_ring_reader *reader;
    LIST_FOREACH (reader, &claims->readers, link) {
        struct hg_claim *claim = &reader->on_ring[index];
        const struct hg_address_range *mempool_code = &reader->process.mempool_code;
        if (claim->access == HG_CANNOT_READ)
            continue;
        /* The pool points into its creator's copy of librte_mempool. */
        bool made_pool = creator && creator >= mempool_code->start && creator < mempool_code->end;
        if (claim->access == HG_HAS_NOT_TAKEN_PORT && !made_pool && reader->took_all_ports) {
            claim->access = HG_CANNOT_READ;
            continue;
        }
        /* A pool that is still being created has no known creator, so it may be any reader's. */
        pool_in_use |= made_pool || !creator;
        if (claim->access == HG_HAS_NOT_TAKEN_PORT && made_pool)
            claim->access = mempool_code->start ? HG_READS : HG_MAY_READ;
        else if (claim->access == HG_HAS_NOT_TAKEN_PORT)
            claim->holds_from = ring->position;
        has_reader |= claim->access != HG_HAS_NOT_TAKEN_PORT;
        holds_from = MIN(holds_from, claim->holds_from);
    }
    ring->has_reader = has_reader;
    if (holds_from > ring->released_before)
        hg_shared_ring_release_before(ring->sensor->ring, ring->released_before = holds_from);
    return pool_in_use;
}

/*
 * Without address randomisation, every process seems to have made every pool. So once a process has finished
 * starting, it loses the ports that its threads are not named after, and can take no further ones.
 */
static void rule_out_unnamed_ports(const struct hg_claims *claims, struct hg_ring_reader *reader)
{
    struct hg_strings threads = hg_process_threads(reader->process.pid);
    bool unnamed[HG_MAX_SENSORS], any_named = false;
    for (unsigned i = 0; i < claims->ring_count; i++) {
        const struct hg_watched_ring *ring = &claims->rings[i];
        enum hg_certainty named =
            ring->port_program ? ring->port_program->threads_name_port(&threads, &ring->config) : HG_UNKNOWN;
        reader->took_all_ports |= named != HG_UNKNOWN;
        any_named |= named == HG_CERTAINLY;
        unnamed[i] = named == HG_CERTAINLY_NOT;
    }
    /* Names that fit no port at all are in a form that is not known here. */
    for (unsigned i = 0; any_named && i < claims->ring_count; i++)
        if (unnamed[i])
            reader->on_ring[i].access = HG_CANNOT_READ;
    hg_strings_clear(&threads);
}

static pid_t known_reader_of(const struct hg_claims *claims, unsigned index)
{
    const struct hg_ring_reader *reader;
    LIST_FOREACH (reader, &claims->readers, link)
        if (reader->on_ring[index].access == HG_READS)
            return reader->process.pid;
    return 0;
}

void hg_claims_begin_scan(struct hg_claims *claims)
{
    /* This comes first, so that the pools below include every one of a process that has finished starting. */
    struct hg_ring_reader *reader;
    LIST_FOREACH (reader, &claims->readers, link)
        if (reader->process.reads == HG_READS_PORTS && !reader->took_all_ports)
            rule_out_unnamed_ports(claims, reader);
    for (unsigned i = 0; i < claims->ring_count; i++) {
        struct hg_watched_ring *ring = &claims->rings[i];
        ring->next_position = hg_shared_ring_position(ring->sensor->ring);
        if (ring->port_program)
            ring->pool = ring->port_program->find_port_pool(&ring->config);
    }
}

void hg_claims_end_scan(struct hg_claims *claims)
{
    for (unsigned i = 0; i < claims->ring_count; i++) {
        struct hg_watched_ring *ring = &claims->rings[i];
        bool pool_in_use = release_buffers(claims, i);
        /* The rings of one port share its pool, and the first of them cleans up. */
        if (ring->pool.exists && !pool_in_use && ring->config.family_index == 0)
            ring->port_program->reset_port(&ring->config);
        ring->reader = known_reader_of(claims, i);
    }
}
