/* Names a connection by 64 keyed bits, so that nobody can make two of them share an entry. */
#pragma once

#include "base/hash.h"
#include "packet/packet.h"

/* Random, and the same for every lcore of a process. */
struct hg_secret {
    uint64_t words[4];
};

struct hg_signature {
    uint64_t value;     /* the same for both directions */
    unsigned direction; /* 0 or 1 */
};

static inline uint64_t hg_sign_address(const struct hg_secret *secret, const uint8_t *address, unsigned width)
{
    if (__builtin_expect(width == HG_IPV4, 1))
        return hg_load32(address);
    if (width == HG_IPV6)
        return hg_fold(hg_load64(address) ^ secret->words[2], hg_load64(address + 8) ^ secret->words[3]);
    if (width == HG_MAC)
        return hg_fold(hg_load32(address) ^ secret->words[2], hg_load16(address + 4) ^ secret->words[3]);
    return 0;
}

static inline __attribute__((always_inline)) struct hg_signature hg_sign(const struct hg_secret *secret,
                                                                         const struct hg_tuple *tuple)
{
    uint64_t from = hg_sign_address(secret, tuple->addresses, tuple->width);
    uint64_t to = hg_sign_address(secret, tuple->addresses + tuple->width, tuple->width);
    from ^= (uint64_t)tuple->ports << 48;
    to ^= (uint64_t)(tuple->ports >> 16) << 48;

    uint64_t low = from < to ? from : to, high = from ^ to ^ low;
    uint64_t kind = (uint64_t)(tuple->protocol | !tuple->has_ports << 8) << 32;
    return (struct hg_signature){hg_fold(low ^ secret->words[0], high ^ kind ^ secret->words[1]), from < to};
}

/* A signature for something that belongs to what another one names. */
static inline uint64_t hg_sign_within(const struct hg_secret *secret, uint64_t signature, uint64_t part)
{
    return hg_fold(signature ^ secret->words[3], part ^ secret->words[2]);
}

/* Names two hosts, whatever they say to each other. */
static inline uint64_t hg_sign_pair(const struct hg_secret *secret, const uint8_t *addresses, unsigned width)
{
    struct hg_tuple pair = {.addresses = addresses, .width = (uint8_t)width};
    return hg_sign_within(secret, hg_sign(secret, &pair).value, 0);
}

/* A tuple that outlives its frame. */
struct hg_kept_tuple {
    struct hg_tuple tuple; /* without its pointer */
    uint8_t addresses[2 * HG_IPV6];
};

static inline void hg_tuple_keep(struct hg_kept_tuple *kept, const struct hg_tuple *tuple)
{
    kept->tuple = *tuple;
    if (tuple->width)
        memcpy(kept->addresses, tuple->addresses, (size_t)2 * tuple->width);
}

static inline struct hg_tuple hg_tuple_of(const struct hg_kept_tuple *kept)
{
    struct hg_tuple tuple = kept->tuple;
    tuple.addresses = kept->addresses;
    return tuple;
}
