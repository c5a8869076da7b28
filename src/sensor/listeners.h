/* Finds out from the kernel which interfaces are being captured on. For the control thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether a packet socket takes every protocol from the interface with this index. Calls that give the same
 * time share one reading of the kernel's list.
 */
bool hg_has_listener(unsigned interface, uint64_t now);
