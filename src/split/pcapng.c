#include "split/pcapng.h"

#include <byteswap.h>
#include <stdlib.h>
#include <sys/param.h>

#include <headgate/limits.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

/* A block is its type, its length, a body, and its length again. */
enum { BLOCK_FRAME_SIZE = 12, LONGEST_BLOCK = 16 << 20, MOST_INTERFACES = 1 << 16 };

static int fail(struct hg_pcapng *pcapng, const char *problem)
{
    pcapng->problem = problem;
    return -1;
}

static uint16_t load16(const struct hg_pcapng *pcapng, size_t at)
{
    return pcapng->swapped ? bswap_16(hg_load16(pcapng->body + at)) : hg_load16(pcapng->body + at);
}

static uint32_t in_host_order(const struct hg_pcapng *pcapng, uint32_t word)
{
    return pcapng->swapped ? bswap_32(word) : word;
}

static uint32_t load32(const struct hg_pcapng *pcapng, size_t at)
{
    return in_host_order(pcapng, hg_load32(pcapng->body + at));
}

/* Returns 1 with the block's type and the size of its body, 0 at the end, or -1. */
static int read_block(struct hg_pcapng *pcapng, uint32_t *type, size_t *size)
{
    uint32_t start[BLOCK_FRAME_SIZE / 4];
    size_t count = fread(start, 1, sizeof start, pcapng->file);
    if (count < sizeof start)
        return count ? fail(pcapng, "the last block is cut off") : 0;
    if (start[0] == HG_PCAPNG_SECTION) {
        pcapng->swapped = start[2] != HG_PCAPNG_BYTE_ORDER;
        if (in_host_order(pcapng, start[2]) != HG_PCAPNG_BYTE_ORDER)
            return fail(pcapng, "a section has no byte order");
    }
    uint32_t length = in_host_order(pcapng, start[1]);
    if (length < BLOCK_FRAME_SIZE || length > LONGEST_BLOCK || length % 4)
        return fail(pcapng, "a block has an impossible length");
    if (length > pcapng->room)
        pcapng->body = hg_need(realloc(pcapng->body, pcapng->room = length));
    *type = in_host_order(pcapng, start[0]);
    *size = length - BLOCK_FRAME_SIZE;
    memcpy(pcapng->body, &start[2], sizeof start[2]);
    if (fread(pcapng->body + sizeof start[2], 1, *size, pcapng->file) != *size)
        return fail(pcapng, "the last block is cut off");
    return load32(pcapng, *size) == length ? 1 : fail(pcapng, "a block's two lengths differ");
}

/* The top bit chooses a power of 2 over one of 10. Returns 0 if the power does not fit. */
static uint64_t ticks_per_second(uint8_t resolution)
{
    uint64_t ticks = 1;
    for (unsigned power = resolution & 0x7f; power; power--)
        if (__builtin_mul_overflow(ticks, resolution & 0x80 ? 2 : 10, &ticks))
            return 0;
    return ticks;
}

static int add_interface(struct hg_pcapng *pcapng, size_t size)
{
    enum { FIXED_SIZE = 8, END_OF_OPTIONS = 0, TIME_OFFSET = 14 };
    if (size < FIXED_SIZE)
        return fail(pcapng, "an interface's block is too short");
    if (pcapng->interface_count == MOST_INTERFACES)
        return fail(pcapng, "a section has over 65,536 interfaces");
    struct hg_pcapng_interface interface = {load16(pcapng, 0), load32(pcapng, 4), HG_SECOND / HG_MICROSECOND,
                                            0};
    for (size_t at = FIXED_SIZE; at < size && load16(pcapng, at) != END_OF_OPTIONS;) {
        uint16_t code = load16(pcapng, at), length = load16(pcapng, at + 2);
        const uint8_t *value = pcapng->body + at + 4;
        at += 4 + roundup((size_t)length, 4);
        if (at > size)
            return fail(pcapng, "an interface's option runs past its block");
        if (code == HG_PCAPNG_TIME_RESOLUTION && length == 1)
            interface.ticks_per_second = ticks_per_second(*value);
        if (code == TIME_OFFSET && length == 8)
            interface.offset_seconds = pcapng->swapped ? bswap_64(hg_load64(value)) : hg_load64(value);
    }
    if (!interface.ticks_per_second)
        return fail(pcapng, "an interface's time stamps are too fine");
    pcapng->interfaces =
        hg_need(reallocarray(pcapng->interfaces, pcapng->interface_count + 1, sizeof interface));
    pcapng->interfaces[pcapng->interface_count++] = interface;
    return 0;
}

static uint64_t nanoseconds_of(const struct hg_pcapng_interface *interface, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * HG_SECOND / interface->ticks_per_second) +
           interface->offset_seconds * HG_SECOND;
}

/* A simple packet has only its original length, and belongs to the first interface. */
static int read_packet(struct hg_pcapng *pcapng, uint32_t type, size_t size, struct hg_record *record)
{
    bool simple = type == HG_PCAPNG_SIMPLE_PACKET;
    size_t header_size = simple ? 4 : 20;
    if (size < header_size)
        return fail(pcapng, "a packet's block is too short");
    uint32_t index = simple ? 0 : type == HG_PCAPNG_OLD_PACKET ? load16(pcapng, 0) : load32(pcapng, 0);
    if (index >= pcapng->interface_count)
        return fail(pcapng, "a packet names an interface that is not described");
    const struct hg_pcapng_interface *interface = &pcapng->interfaces[index];
    *record = (struct hg_record){.bytes = pcapng->body + header_size,
                                 .wire_length = load32(pcapng, header_size - 4),
                                 .link_type = interface->link_type};
    if (simple) {
        record->length =
            interface->snaplen ? MIN(record->wire_length, interface->snaplen) : record->wire_length;
    } else {
        record->length = load32(pcapng, 12);
        record->time = nanoseconds_of(interface, (uint64_t)load32(pcapng, 4) << 32 | load32(pcapng, 8));
    }
    if (record->length > size - header_size)
        return fail(pcapng, "a packet is longer than its block");
    return record->length > HG_MAX_CAPTURED_FRAME ? fail(pcapng, "a packet is longer than 256 KiB") : 1;
}

int hg_pcapng_next(struct hg_pcapng *pcapng, struct hg_record *record)
{
    uint32_t type;
    size_t size;
    int result;
    while ((result = read_block(pcapng, &type, &size)) > 0) {
        if (type == HG_PCAPNG_PACKET || type == HG_PCAPNG_SIMPLE_PACKET || type == HG_PCAPNG_OLD_PACKET)
            return read_packet(pcapng, type, size, record);
        if (type == HG_PCAPNG_INTERFACE && add_interface(pcapng, size))
            return -1;
        if (type == HG_PCAPNG_SECTION) {
            if (size < 8 || load16(pcapng, 4) != 1)
                return fail(pcapng, "a section is not of version 1");
            pcapng->interface_count = 0;
        }
    }
    return result;
}

void hg_pcapng_free(struct hg_pcapng *pcapng)
{
    free(pcapng->body);
    free(pcapng->interfaces);
}
