#include "sensor/relay.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define BATCH 64
#define SHORTEST_NAP_US 50u
#define LONGEST_NAP_US 1600u

static void write_batch(struct hg_relay *relay, struct rte_mbuf *frames[], unsigned count)
{
    for (uint64_t failed = relay->write(relay->descriptor, frames, count); failed; failed &= failed - 1) {
        relay->failure = errno;
        relay->failed_bytes += frames[__builtin_ctzll(failed)]->data_len;
        relay->failed++;
    }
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

    struct hg_relay *relay = hg_need(malloc(sizeof *relay));
    *relay = (struct hg_relay){.ring = sensor->ring, .write = write, .descriptor = descriptor};
    int failure = sensor->ring ? pthread_create(&relay->thread, NULL, run, relay) : 0;
    if (failure || !sensor->ring) {
        free(relay);
        close(descriptor);
        return failure ? hg_fail(error, "cannot start a thread: %s", strerror(failure)) : -1;
    }
    pthread_setname_np(relay->thread, name);
    sensor->relay = relay;
    return 0;
}

bool hg_relay_stop(struct hg_relay *relay)
{
    relay->stopping = true;
    return pthread_tryjoin_np(relay->thread, NULL) == 0;
}
