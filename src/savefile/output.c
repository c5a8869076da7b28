#include "savefile/output.h"

#include <errno.h>
#include <string.h>

#include <pcap/pcap.h>

#include <headgate/limits.h>

#include "base/text.h"
#include "savefile/format.h"

void hg_output_flush(struct hg_output *output)
{
    if (fwrite(output->buffer, 1, output->used, output->file) != output->used && !output->failure)
        output->failure = errno;
    output->used = 0;
}

static inline void append(struct hg_output *output, const void *start, size_t size)
{
    const char *bytes = start;
    for (size_t room; size > (room = sizeof output->buffer - output->used); bytes += room, size -= room) {
        memcpy(output->buffer + output->used, bytes, room);
        output->used += room;
        hg_output_flush(output);
    }
    memcpy(output->buffer + output->used, bytes, size);
    output->used += size;
}

static inline void append_frame(struct hg_output *output, const struct hg_record *record)
{
    append(output, record->bytes, record->length);
    output->frames++;
    output->bytes += record->length;
}

void hg_output_pcap_header(struct hg_output *output, uint32_t link_field, unsigned tick)
{
    struct pcap_file_header header = {.magic = tick == 1 ? HG_PCAP_NANOSECONDS : HG_PCAP_MICROSECONDS,
                                      .version_major = PCAP_VERSION_MAJOR,
                                      .version_minor = PCAP_VERSION_MINOR,
                                      .snaplen = HG_MAX_CAPTURED_FRAME,
                                      .linktype = link_field};
    append(output, &header, sizeof header);
}

/* This avoids pcap_dump, whose two calls of fwrite cost a short frame as much as the whole datapath does. */
void hg_output_pcap_record(struct hg_output *output, const struct hg_record *record, unsigned tick)
{
    uint32_t header[] = {(uint32_t)(record->time / HG_SECOND), (uint32_t)(record->time % HG_SECOND) / tick,
                         record->length, record->wire_length};
    append(output, header, sizeof header);
    append_frame(output, record);
}

void hg_output_pcapng_header(struct hg_output *output)
{
    struct {
        uint32_t type, length, byte_order;
        uint16_t major, minor;
        uint32_t section_length[2], length_again;
    } block = {HG_PCAPNG_SECTION,        sizeof block, HG_PCAPNG_BYTE_ORDER, 1, 0,
               {UINT32_MAX, UINT32_MAX}, sizeof block};
    append(output, &block, sizeof block);
}

void hg_output_pcapng_interface(struct hg_output *output, uint16_t link_type)
{
    enum { NANOSECONDS = 9 };
    struct {
        uint32_t type, length;
        uint16_t link_type, reserved;
        uint32_t snaplen;
        uint16_t option, option_length;
        uint8_t resolution[4];
        uint32_t end_of_options, length_again;
    } block = {.type = HG_PCAPNG_INTERFACE,
               .length = sizeof block,
               .link_type = link_type,
               .snaplen = HG_MAX_CAPTURED_FRAME,
               .option = HG_PCAPNG_TIME_RESOLUTION,
               .option_length = 1,
               .resolution = {NANOSECONDS},
               .length_again = sizeof block};
    append(output, &block, sizeof block);
}

void hg_output_pcapng_record(struct hg_output *output, const struct hg_record *record, uint32_t interface,
                             const char *comment)
{
    enum { SIZE_WITHOUT_FRAME = 32 };
    uint16_t option[] = {HG_PCAPNG_COMMENT, comment ? (uint16_t)strnlen(comment, INT16_MAX) : 0};
    /* The comment is padded, and four more zeros end the options. */
    uint32_t zeros = -(uint32_t)option[1] % 4 + 4, options = comment ? sizeof option + option[1] + zeros : 0;
    uint32_t padding = -record->length % 4, length = SIZE_WITHOUT_FRAME + record->length + padding + options;
    uint32_t header[] = {
        HG_PCAPNG_PACKET,       length,         interface,          (uint32_t)(record->time >> 32),
        (uint32_t)record->time, record->length, record->wire_length};
    append(output, header, sizeof header);
    append_frame(output, record);
    append(output, "\0\0\0", padding);
    if (comment) {
        append(output, option, sizeof option);
        append(output, comment, option[1]);
        append(output, &(uint64_t){0}, zeros);
    }
    append(output, &length, sizeof length);
}

void hg_output_close(struct hg_output *output)
{
    if (!output->file)
        return;
    hg_output_flush(output);
    if (fclose(output->file) != 0 && !output->failure)
        output->failure = errno;
    output->file = NULL;
}
