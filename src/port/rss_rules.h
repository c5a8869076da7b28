/* The rte_flow rules that choose what a started port hashes. They last until the port is closed. */
#pragma once

#include "port/port.h"

enum hg_rss_tunnel { HG_RSS_VXLAN, HG_RSS_GENEVE, HG_RSS_GRE, HG_RSS_GTP, HG_RSS_TUNNEL_COUNT };

extern const char *const hg_rss_tunnel_names[HG_RSS_TUNNEL_COUNT];

/* Returns whether the port would take a rule for what it hashes. It changes nothing. */
bool hg_rss_takes_rules(const struct hg_port *port);

/* Makes the port hash every type of IP packet by its addresses alone. Returns whether it took all the rules.
 */
bool hg_rss_add_address_rules(const struct hg_port *port);

/* Makes the port hash the inner addresses of the tunnels that it can, and returns a bit for each of those. */
unsigned hg_rss_add_tunnel_rules(const struct hg_port *port);

/* Divides an agent's input by hg_sender_queue. Returns false if the port refuses a rule. */
bool hg_rss_add_sender_rules(const struct hg_port *port);
