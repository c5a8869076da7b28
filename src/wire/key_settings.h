/* The settings that decide which frames belong together. An agent learns them from its daemon's probes. */
#pragma once

#include "packet/home.h"
#include "packet/key.h"
#include "packet/tunnel_ports.h"

struct hg_key_settings {
    enum hg_key key;
    bool inner; /* the key is taken from inside tunnels */
    struct hg_home home;
    struct hg_tunnel_ports tunnel_ports;
};
