/* The command ports: how each port was really set up. */
#pragma once

#include "serve/server.h"

/* It runs on the control thread, with the struct hg_control as its context. */
hg_command_fn hg_command_ports;
