/*
 * How a kernel interface becomes a DPDK port. Each gets a net_null device as a placeholder, which gives it a
 * port number and moves no frame. port/interface.h does the reading and sending, in that port's callbacks.
 */
#pragma once

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define HG_MAX_INTERFACE_QUEUES 16
#define HG_PORT_NAME_SIZE 64

struct hg_interface_spec {
    char port_name[HG_PORT_NAME_SIZE]; /* what the user calls the port */
    char name[IF_NAMESIZE];
    uint16_t most_queues;
    uint32_t ring_frames; /* for each RX queue; 0 chooses automatically */
    bool uses_qdisc;
};

#define HG_PLACEHOLDER_NAME "net_null_interface%u"
#define HG_PLACEHOLDER_ARGUMENTS "no-rx=1"

/* Whether the value of --vdev is DPDK's spelling of a kernel interface. */
bool hg_is_interface_vdev(const char *value);

/* Reads such a value. Returns 0 or -1. */
int hg_interface_spec_parse(const char *value, struct hg_interface_spec *spec, struct hg_error *error);

/* Whether a port of this name could only be a kernel interface. It does not look at the machine. */
bool hg_is_interface_name(const char *name);

/* Records the interface of the next placeholder, as the EAL starts. */
void hg_eal_record_interface(const struct hg_interface_spec *spec);

/*
 * Makes a new port for the existing kernel interface of this name. Returns 0 or -1. One thread at a time may
 * call it: the main thread at the start, and later a reload's.
 */
int hg_eal_add_interface(const char *name, uint16_t *port, struct hg_error *error);

/* The interface for which a port is the placeholder, or NULL. */
const struct hg_interface_spec *hg_eal_interface_of(uint16_t port);
