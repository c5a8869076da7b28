#include "split/reader.h"

#include <byteswap.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "packet/packet.h"

static int refuse_format(const struct hg_reader *reader, const char *cause, struct hg_error *error)
{
    if (hg_stream_check(&reader->stream, 0, error))
        return -1;
    return hg_fail(error,
                   "%s: not a capture (%s); give pcap or pcapng, plain or in gzip, zstd, lz4, xz or bzip2",
                   reader->stream.name, cause);
}

/*
 * libpcap hides how fine a file's time stamps are. It also cuts frames to the snaplen in a pcap file's header
 * without a word, although many writers do not keep to theirs; it takes 0 as no limit.
 */
static int open_pcap(struct hg_reader *reader, struct hg_error *error)
{
    struct hg_stream *stream = &reader->stream;
    uint32_t magic = hg_load32(stream->head);
    if (magic == HG_PCAP_MICROSECONDS || magic == bswap_32(HG_PCAP_MICROSECONDS))
        reader->tick = HG_MICROSECOND;
    memset(stream->head + offsetof(struct pcap_file_header, snaplen), 0, sizeof(uint32_t));

    char cause[PCAP_ERRBUF_SIZE];
    reader->pcap = pcap_fopen_offline_with_tstamp_precision(
        stream->file, reader->tick == 1 ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO, cause);
    if (!reader->pcap)
        return refuse_format(reader, cause, error);
    stream->file = NULL;
    uint32_t field = hg_load32(stream->head + offsetof(struct pcap_file_header, linktype));
    reader->link_field = pcap_is_swapped(reader->pcap) ? bswap_32(field) : field;
    return 0;
}

static int open_pcapng(struct hg_reader *reader, struct hg_error *error)
{
    reader->pcapng.file = reader->stream.file;
    reader->state = hg_pcapng_next(&reader->pcapng, &reader->record);
    if (!reader->pcapng.interface_count)
        return refuse_format(reader, reader->state ? reader->pcapng.problem : "it describes no interface",
                             error);
    reader->link_field = reader->pcapng.interfaces[0].link_type;
    reader->is_ahead = true;
    return 0;
}

bool hg_reader_link_type(const struct hg_reader *reader, size_t interface, uint16_t *link_type)
{
    if (interface >= (reader->pcap ? 1 : reader->pcapng.interface_count))
        return false;
    *link_type = reader->pcap ? (uint16_t)reader->link_field : reader->pcapng.interfaces[interface].link_type;
    return true;
}

/* One interface that can be read is enough. The frames of the others count as not IP. */
static int check_link_types(const struct hg_reader *reader, struct hg_error *error)
{
    uint16_t link_type = 0;
    for (size_t i = 0; hg_reader_link_type(reader, i, &link_type); i++)
        if (hg_link_of_number(link_type) != HG_LINK_UNKNOWN)
            return 0;
    return hg_fail(
        error,
        "%s: the link type is %s; give a capture of Ethernet, Linux cooked, raw IP, loopback, PPP, "
        "Cisco HDLC, NFLOG, PPI, radiotap or 802.11",
        reader->stream.name, pcap_datalink_val_to_description_or_dlt(link_type));
}

struct hg_reader *hg_reader_open(const char *path, struct hg_error *error)
{
    struct hg_reader *reader = hg_need(calloc(1, sizeof *reader));
    reader->tick = 1;
    if (hg_stream_open(&reader->stream, path, error) == 0 &&
        (hg_load32(reader->stream.head) == HG_PCAPNG_SECTION ? open_pcapng : open_pcap)(reader, error) == 0 &&
        check_link_types(reader, error) == 0)
        return reader;
    hg_reader_close(reader);
    return NULL;
}

static int read_pcap_record(struct hg_reader *reader)
{
    struct hg_record *record = &reader->record;
    struct pcap_pkthdr *header;
    int result = pcap_next_ex(reader->pcap, &header, &record->bytes);
    if (result != 1)
        return result == PCAP_ERROR_BREAK ? 0 : -1;
    record->length = header->caplen;
    record->wire_length = header->len;
    record->link_type = (uint16_t)reader->link_field;
    /* The format's seconds have no sign, but libpcap gives them one. */
    record->time =
        (uint32_t)header->ts.tv_sec * HG_SECOND + (uint64_t)(uint32_t)header->ts.tv_usec * reader->tick;
    return 1;
}

static int check_end_of_capture(struct hg_reader *reader)
{
    FILE *file = reader->pcap ? pcap_file(reader->pcap) : reader->pcapng.file;
    const char *name = reader->stream.name;
    if ((feof(file) || ferror(file)) && hg_stream_check(&reader->stream, reader->frames, &reader->failure))
        return -1;
    if (reader->state == 0)
        return 0;
    if (feof(file))
        return hg_fail(&reader->failure,
                       "%s: the capture is cut off in frame %ju; all frames before it were split", name,
                       (uintmax_t)reader->frames + 1);
    return hg_fail(&reader->failure,
                   "%s: frame %ju cannot be read (%s); all frames before it were split, and 'editcap -F "
                   "nsecpcap' may mend the file",
                   name, (uintmax_t)reader->frames + 1,
                   reader->pcap ? pcap_geterr(reader->pcap) : reader->pcapng.problem);
}

int hg_reader_advance(struct hg_reader *reader)
{
    if (!reader->is_ahead)
        reader->state =
            reader->pcap ? read_pcap_record(reader) : hg_pcapng_next(&reader->pcapng, &reader->record);
    reader->is_ahead = false;
    if (reader->state > 0)
        reader->frames++;
    else
        reader->state = check_end_of_capture(reader);
    return reader->state;
}

void hg_reader_close(struct hg_reader *reader)
{
    if (reader->pcap)
        pcap_close(reader->pcap);
    hg_pcapng_free(&reader->pcapng);
    hg_stream_close(&reader->stream);
    free(reader);
}
