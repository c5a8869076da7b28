/* What the operator should know about how a NIC was set up. */
#pragma once

#include "base/list.h"
#include "port/port.h"

/* Adds a sentence for each way in which a started NIC or kernel interface falls short. */
void hg_port_notices(const struct hg_port *port, struct hg_strings *notices);

/*
 * Says why a started input cannot put every plain frame on its owner's queue, as words that follow the
 * port's name, in memory that the caller frees. Returns NULL if it can, or if it is no NIC.
 */
char *hg_port_spread_limit(const struct hg_port *port);

/* Returns whether the input can lose frames that no counter shows. Any thread. */
bool hg_port_hides_loss(const struct hg_port *port);
