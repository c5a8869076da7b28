/* The key says which packets must reach the same sensor. */
#pragma once

#include <stddef.h>

#include "packet/home.h"
#include "packet/packet.h"

/* These values travel in probes. */
enum hg_key { HG_KEY_PAIR, HG_KEY_FLOW, HG_KEY_MAC, HG_KEY_HOME, HG_KEY_REMOTE, HG_KEY_COUNT };

extern const char *const hg_key_names[HG_KEY_COUNT];

/*
 * A well-mixed value that is the same for both directions, on every machine and in every version.
 * HG_KEY_MAC uses macs, and is HG_KEY_PAIR where that is NULL.
 */
uint64_t hg_key_hash(enum hg_key key, const struct hg_tuple *flow, const uint8_t *macs,
                     const struct hg_home *home);

#define HG_KEY_BURST 64

/* The same for up to HG_KEY_BURST flows at once, without MAC addresses. */
void hg_key_hash_burst(enum hg_key key, const struct hg_tuple *const flows[], const struct hg_home *home,
                       uint64_t hashes[], size_t count);
