/* Turns the user's configuration into the dataplane's. No forwarding lcore calls these functions. */
#pragma once

#include "config/config.h"
#include "datapath/dataplane.h"

/* Finds the ports, and creates the dataplane on them. Needs the EAL. Returns NULL on error. */
struct hg_dataplane *hg_dataplane_from_config(const struct hg_config *config, struct hg_error *error);

/* The shape of the connection table that the configuration needs. */
struct hg_flow_options hg_flow_options_of(const struct hg_config *config);

/* How many of its sensors are fed through a ring. */
unsigned hg_sensor_rings_of(const struct hg_config *config);
