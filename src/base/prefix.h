/* An IPv4, IPv6 or MAC address, with a prefix length. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A kind of address, named by its size in bytes. */
enum hg_width { HG_NO_ADDRESS = 0, HG_IPV4 = 4, HG_MAC = 6, HG_IPV6 = 16 };

struct hg_prefix {
    uint8_t width;
    uint8_t length;    /* in bits */
    uint8_t bytes[16]; /* network order, zero beyond the length */
};

enum hg_host_bits { HG_REFUSE_HOST_BITS, HG_MASK_HOST_BITS };

#define HG_PREFIX_TEXT_SIZE 52

/* Reads "ADDRESS", "ADDRESS/LENGTH" or a MAC address with colons or hyphens. Returns 0 or -1. */
int hg_prefix_parse(const char *text, enum hg_host_bits host_bits, struct hg_prefix *prefix,
                    struct hg_error *error);

/* Returns text. The length is left out for a single address. */
const char *hg_prefix_format(const struct hg_prefix *prefix, char text[HG_PREFIX_TEXT_SIZE]);

/* Returns the prefix that contains only this address. */
struct hg_prefix hg_prefix_of(const uint8_t *address, unsigned width);

/* Returns whether the prefix contains the address. One of another width never matches. */
bool hg_prefix_holds(const struct hg_prefix *prefix, const uint8_t *address, unsigned width);

/* Returns whether outer contains every address of inner. */
bool hg_prefix_covers(const struct hg_prefix *outer, const struct hg_prefix *inner);
