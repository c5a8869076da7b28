/* Turns the user's configuration into the dataplane's. No forwarding lcore calls these functions. */
#pragma once

#include "config/config.h"
#include "datapath/dataplane.h"

/* Finds the ports, and creates the dataplane on them. Needs the EAL. Returns NULL on error. */
struct hg_dataplane *hg_dataplane_from_config(const struct hg_config *config, struct hg_error *error);

/*
 * For a reload's thread: starts the ports of port: sensors that are not open yet, and appends them to ports,
 * which is a copy of the dataplane's. Returns 0 or -1. hg_dataplane_add_ports must follow in either case.
 */
int hg_start_sensor_ports(const struct hg_dataplane *dataplane, struct hg_port_table *ports,
                          const struct hg_config *config, struct hg_error *error);

/* The shape of the connection table that the configuration needs. */
struct hg_flow_options hg_flow_options_of(const struct hg_config *config);

/* How many of its sensors are fed through a ring. */
unsigned hg_sensor_rings_of(const struct hg_config *config);
