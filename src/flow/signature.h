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
    if (width == HG_IPV6)
        return hg_fold(hg_load64(address) ^ secret->words[2], hg_load64(address + 8) ^ secret->words[3]);
    if (width == HG_MAC)
        return hg_fold(hg_load32(address) ^ secret->words[2], hg_load16(address + 4) ^ secret->words[3]);
    return 0;
}

/* Two addresses as one word, and what they would give if they changed places. */
struct hg_ends {
    uint64_t word, mirrored;
};

static inline __attribute__((always_inline)) struct hg_ends hg_ends_of(const struct hg_secret *secret,
                                                                       const struct hg_tuple *tuple)
{
    if (__builtin_expect(tuple->width == HG_IPV4, 1)) {
        uint64_t word = hg_load64(tuple->addresses);
        return (struct hg_ends){word, word << 32 | word >> 32};
    }
    uint64_t from = hg_sign_address(secret, tuple->addresses, tuple->width);
    uint64_t to = hg_sign_address(secret, tuple->addresses + tuple->width, tuple->width);
    return (struct hg_ends){from + 2 * to, to + 2 * from};
}

/* Returns the same signature for both directions, by hashing the lesser of the tuple and its reverse. */
static inline __attribute__((always_inline)) struct hg_signature hg_sign(const struct hg_secret *secret,
                                                                         const struct hg_tuple *tuple)
{
    const struct hg_ends both = hg_ends_of(secret, tuple);
    uint64_t ends = both.word, mirrored_ends = both.mirrored;
    uint32_t ports = tuple->ports, mirrored_ports = ports << 16 | ports >> 16;
    unsigned direction = ends < mirrored_ends;
    if (__builtin_expect(ends == mirrored_ends, 0))
        direction = ports < mirrored_ports;
    ends = ends < mirrored_ends ? ends : mirrored_ends;
    ports = mirrored_ports ^ ((ports ^ mirrored_ports) & -direction);

    uint64_t rest = (uint64_t)ports << 32 | tuple->protocol | !tuple->has_ports << 8;
    return (struct hg_signature){hg_fold(ends ^ secret->words[0], rest ^ secret->words[1]), direction};
}

/* Derives a signature from another one and a number, such as a datagram's id or a group. */
static inline uint64_t hg_sign_within(const struct hg_secret *secret, uint64_t signature, uint64_t part)
{
    return hg_fold(signature ^ secret->words[3], part ^ secret->words[2]);
}

/* Returns the signature of a pair of hosts, whatever their protocol and ports. */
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
