#include "split/reader.h"

#include <byteswap.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"

#define MICROSECOND_MAGIC 0xa1b2c3d4
#define NANOSECOND_MAGIC 0xa1b23c4d

static bool has_magic(const char *bytes, uint32_t magic)
{
    return hg_load32(bytes) == magic || hg_load32(bytes) == bswap_32(magic);
}

/*
 * libpcap hides how fine a file's time stamps are. It also cuts frames to the snaplen in a pcap file's header
 * without a word, although many writers do not keep to theirs; it takes 0 as no limit.
 */
static void inspect_and_patch_header(struct hg_reader *reader, char *bytes, size_t size)
{
    reader->tick = 1;
    if (size < sizeof(struct pcap_file_header))
        return;
    if (has_magic(bytes, MICROSECOND_MAGIC))
        reader->tick = HG_MICROSECOND;
    else if (!has_magic(bytes, NANOSECOND_MAGIC))
        return;
    memset(bytes + offsetof(struct pcap_file_header, snaplen), 0, sizeof(uint32_t));
}

static ssize_t read_stream(void *cookie, char *bytes, size_t size)
{
    struct hg_reader *reader = cookie;
    int count = gzread(reader->zip, bytes, (unsigned)size);
    if (!reader->tick && count >= 0)
        inspect_and_patch_header(reader, bytes, (size_t)count);
    return count;
}

/* Returns -1 with an error if reading or decompressing the file failed, and otherwise 0. */
static int check_stream(const struct hg_reader *reader, struct hg_error *error)
{
    int code;
    const char *text = gzerror(reader->zip, &code);
    if (code == Z_OK)
        return 0;
    const char *cause = strstr(text, ": "); /* zlib begins with the descriptor's number */
    cause = cause ? cause + 2 : text;
    if (code == Z_ERRNO)
        return hg_fail(error, "%s: %s; give a capture file that can be read", reader->name, cause);
    return hg_fail(error, "%s: the gzip data is %s after %ju frames (%s); get a whole copy", reader->name,
                   code == Z_BUF_ERROR ? "cut off" : "damaged", (uintmax_t)reader->frames, cause);
}

static int open_capture(struct hg_reader *reader, struct hg_error *error)
{
    /* With a buffer this much smaller than stdio's, zlib reads a plain file straight into that. */
    reader->zip = hg_need(gzdopen(reader->descriptor, "rb"));
    gzbuffer(reader->zip, HG_STREAM_BUFFER / 4);
    FILE *stream = hg_need(fopencookie(reader, "r", (cookie_io_functions_t){.read = read_stream}));
    setvbuf(stream, reader->buffer, _IOFBF, sizeof reader->buffer);
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    ungetc(getc(stream), stream); /* the first read finds the tick */

    char cause[PCAP_ERRBUF_SIZE];
    reader->pcap = pcap_fopen_offline_with_tstamp_precision(
        stream, reader->tick == 1 ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO, cause);
    if (reader->pcap)
        return 0;
    fclose(stream);
    if (check_stream(reader, error))
        return -1;
    return hg_fail(error, "%s: not a capture (%s); give pcap or pcapng, plain or gzipped", reader->name,
                   cause);
}

static int find_link(struct hg_reader *reader, struct hg_error *error)
{
    static const struct {
        int number;
        enum hg_link link;
    } links[] = {
        {DLT_EN10MB, HG_LINK_ETHERNET}, {DLT_LINUX_SLL, HG_LINK_COOKED}, {DLT_LINUX_SLL2, HG_LINK_COOKED2},
        {DLT_RAW, HG_LINK_RAW_IP},      {DLT_IPV4, HG_LINK_RAW_IP},      {DLT_IPV6, HG_LINK_RAW_IP},
        {DLT_NULL, HG_LINK_LOOPBACK},   {DLT_LOOP, HG_LINK_LOOPBACK},
    };
    int number = pcap_datalink(reader->pcap);
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (links[i].number == number) {
            reader->link = links[i].link;
            return 0;
        }
    }
    return hg_fail(error,
                   "%s: the link type is %s; give a capture of Ethernet, Linux cooked, raw IP or loopback",
                   reader->name, pcap_datalink_val_to_description_or_dlt(number));
}

struct hg_reader *hg_reader_open(const char *path, struct hg_error *error)
{
    struct hg_reader *reader = hg_need(calloc(1, sizeof *reader));
    bool is_stdin = strcmp(path, "-") == 0;
    reader->name = is_stdin ? "standard input" : path;
    reader->descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (reader->descriptor < 0 || fstat(reader->descriptor, &reader->status) < 0)
        hg_error_set(error, HG_FAILED, "%s: %s; give a capture file that can be read", reader->name,
                     strerror(errno));
    else if (open_capture(reader, error) == 0 && find_link(reader, error) == 0)
        return reader;
    hg_reader_close(reader);
    return NULL;
}

static int check_end_of_capture(const struct hg_reader *reader, int result, struct hg_error *error)
{
    FILE *stream = pcap_file(reader->pcap);
    if ((feof(stream) || ferror(stream)) && check_stream(reader, error))
        return -1;
    if (result == PCAP_ERROR_BREAK)
        return 0;
    if (feof(stream))
        return hg_fail(error, "%s: the capture is cut off in frame %ju; all frames before it were split",
                       reader->name, (uintmax_t)reader->frames + 1);
    return hg_fail(error,
                   "%s: frame %ju cannot be read (%s); all frames before it were split, and 'editcap -F "
                   "nsecpcap' may mend the file",
                   reader->name, (uintmax_t)reader->frames + 1, pcap_geterr(reader->pcap));
}

int hg_reader_next(struct hg_reader *reader, struct hg_record *record, struct hg_error *error)
{
    struct pcap_pkthdr *header;
    int result = pcap_next_ex(reader->pcap, &header, &record->bytes);
    if (result != 1)
        return check_end_of_capture(reader, result, error);
    record->length = header->caplen;
    record->wire_length = header->len;
    /* The format's seconds have no sign, but libpcap gives them one. */
    record->time =
        (uint32_t)header->ts.tv_sec * HG_SECOND + (uint64_t)(uint32_t)header->ts.tv_usec * reader->tick;
    reader->frames++;
    return 1;
}

int hg_reader_percent(const struct hg_reader *reader)
{
    off_t size = reader->status.st_size, done = gzoffset(reader->zip);
    if (!S_ISREG(reader->status.st_mode) || done < 0)
        return -1;
    return done < size ? (int)(100 * done / size) : 100;
}

void hg_reader_close(struct hg_reader *reader)
{
    if (reader->pcap)
        pcap_close(reader->pcap);
    if (reader->zip)
        gzclose(reader->zip);
    free(reader);
}
