/* Where headgate's programs find each other. Needs no DPDK. */
#pragma once

#include "base/list.h"

/*
 * The default control socket of "headgate" or "headgate-agent", in fresh memory: PROGRAM.sock in
 * $RUNTIME_DIRECTORY, else in /run/PROGRAM for root, else in $XDG_RUNTIME_DIR/PROGRAM.
 */
char *hg_default_control_path(const char *program);

/* The sockets to try, in order: the caller's own daemon and agent, and then the system's. */
struct hg_strings hg_default_control_paths(void);

/* Where libheadgate-pcap.so is, in fresh memory: beside this program if it is there, else as installed. */
char *hg_pcap_library_path(void);

/* Returns the state file's path, which the caller frees. folder is what --state gives, or NULL. */
char *hg_state_path(const char *folder, const char *control, const char *program);
