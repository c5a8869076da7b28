/* Where headgate's programs find each other. Needs no DPDK. */
#pragma once

/*
 * The default control socket of "headgate" or "headgate-agent", in fresh memory: PROGRAM.sock in
 * $RUNTIME_DIRECTORY, else in /run/PROGRAM for root, else in $XDG_RUNTIME_DIR/PROGRAM.
 */
char *hg_default_control_path(const char *program);
