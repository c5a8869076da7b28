#include "sensor/relay.h"

#include <errno.h>
#include <unistd.h>

#include "sensor/sensor.h"

#define BATCH 64
#define SHORTEST_NAP_US 50u
#define LONGEST_NAP_US 1600u

static void write_batch(struct hg_relay *relay, struct rte_mbuf *frames[], unsigned count)
{
    uint64_t failed = relay->write(relay->descriptor, frames, count), bytes = 0;
    if (failed)
        relay->failure = errno;
    unsigned written = 0;
    for (unsigned i = 0; i < count; i++, failed >>= 1) {
        written += !(failed & 1);
        bytes += failed & 1 ? 0 : frames[i]->data_len;
    }
    relay->written_bytes += bytes;
    relay->written += written;
    relay->failed += count - written;
    rte_pktmbuf_free_bulk(frames, count);
}

static void *run(void *argument)
{
    struct hg_relay *relay = argument;
    for (unsigned nap = SHORTEST_NAP_US;;) {
        struct rte_mbuf *frames[BATCH];
        bool stopping = relay->stopping;
        unsigned count = rte_ring_sc_dequeue_burst(relay->ring->ring, (void **)frames, BATCH, NULL);
        if (count) {
            write_batch(relay, frames, count);
            nap = SHORTEST_NAP_US;
        } else if (stopping) {
            close(relay->descriptor);
            return NULL;
        } else {
            usleep(nap);
            nap = RTE_MIN(2 * nap, LONGEST_NAP_US);
        }
    }
}

int hg_relay_start(struct hg_sensor *sensor, int descriptor, hg_write_fn *write, struct hg_error *error)
{
    char name[RTE_RING_NAMESIZE];
    snprintf(name, sizeof name, "hg.relay%u", sensor->slot);
    if (!sensor->ring)
        sensor->ring = hg_shared_ring_create(&sensor->config, name, sensor->socket, error);

    struct hg_relay *relay = &sensor->relay;
    relay->ring = sensor->ring;
    relay->write = write;
    relay->descriptor = descriptor;
    relay->stopping = false;
    int failure = sensor->ring ? pthread_create(&relay->thread, NULL, run, relay) : 0;
    if (failure || !sensor->ring) {
        close(descriptor);
        return failure ? hg_fail(error, "cannot start a thread: %s", strerror(failure)) : -1;
    }
    pthread_setname_np(relay->thread, name);
    relay->running = true;
    return 0;
}

bool hg_relay_stop(struct hg_relay *relay)
{
    relay->stopping = true;
    relay->running = relay->running && pthread_tryjoin_np(relay->thread, NULL) != 0;
    return !relay->running;
}
