/*
 * A kernel interface as a port. Packet sockets do the work inside the RX and TX callbacks of a placeholder
 * port (eal/interfaces.h), so the datapath uses it like any other. Only one thread at a time may call these.
 */
#pragma once

#include "buffer/arrival.h"
#include "buffer/pools.h"
#include "eal/interfaces.h"
#include "port/rss.h"

/* Which of the interface's frames a port receives. */
enum hg_interface_reading {
    HG_READ_NOTHING,
    HG_READ_EVERYTHING, /* both directions, in promiscuous mode */
    HG_READ_INCOMING,
    HG_READ_INCOMING_NOT_IP,
};

struct hg_interface_plan {
    uint16_t port; /* the placeholder, which has these queues set up */
    uint16_t rx_queues, tx_queues;
    enum hg_interface_reading reading;
    struct hg_rss_spread spread; /* over several RX queues */
    bool by_sender;              /* they are divided by hg_sender_queue instead */
    struct hg_pools pools;
};

/* The kernel stamps the frames of all interfaces by this one clock. */
extern struct hg_port_clock hg_kernel_clock;

/* Looks the interface up, and changes nothing. spec must outlive the result. Returns NULL on error. */
struct hg_interface *hg_interface_find(const struct hg_interface_spec *spec, struct hg_error *error);

/* The address that the interface had when it was found. The port keeps it. */
const uint8_t *hg_interface_mac(const struct hg_interface *interface);

/* How many frames each of that many RX queues would hold. */
unsigned hg_interface_ring_frames(const struct hg_interface *interface, enum hg_interface_reading reading,
                                  unsigned queues);

/* Opens the sockets, and connects them to the placeholder's queues. Returns 0 or -1. */
int hg_interface_start(struct hg_interface *interface, const struct hg_interface_plan *plan,
                       struct hg_error *error);

/*
 * Returns whether the interface has a carrier. Call it several times a second: it also follows the MTU, and
 * opens the sockets anew for an interface that has gone and returned.
 */
bool hg_interface_watch(struct hg_interface *interface);

/* Whether an RX queue is not nearly full. Unlike the other functions, this is for the queue's lcore. */
bool hg_interface_has_room(const struct hg_interface *interface, unsigned queue);

/* The bytes received so far, and the frames that were lost before they could be read. */
uint64_t hg_interface_bytes(const struct hg_interface *interface);
uint64_t hg_interface_missed(struct hg_interface *interface);

/* Closes the sockets and frees the interface. Nobody may use its port any more. */
void hg_interface_close(struct hg_interface *interface);
