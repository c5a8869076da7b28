/* The limits that the manual states. */
#pragma once

#define HG_MAX_INPUTS 16
#define HG_MAX_PORTS 32
#define HG_MAX_GROUPS 8
#define HG_MAX_SENSORS 256
#define HG_MAX_WEIGHT 1000
#define HG_MAX_SURICATA_THREADS 16
#define HG_MAX_HOME_PREFIXES 64
#define HG_MAX_TUNNEL_PORTS 32
#define HG_MAX_CAPTURES 256
#define HG_MAX_RULES 100000
#define HG_MAX_LIST_ENTRIES 2000000
#define HG_MAX_FLOWS (64u << 20)
#define HG_MAX_SHUNTS 4096
#define HG_MAX_FRAME 9216
#define HG_MAX_CAPTURED_FRAME (256u << 10)
