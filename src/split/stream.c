/*
 * Every byte passes through zlib, which leaves alone what is not gzip, and through libarchive if the
 * result is not a capture. libarchive could read gzip too, but it does not verify the checksum, and loses up
 * to 64 KiB of whole frames from a file that is cut off.
 */
#include "split/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <archive.h>

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    struct hg_stream *stream = context;
    size_t pending = stream->archive_pending;
    stream->archive_pending = 0;
    *bytes = stream->archive_input;
    return pending ? (la_ssize_t)pending : gzread(stream->zip, stream->archive_input, HG_STREAM_BUFFER);
}

static ssize_t read_decompressed(struct hg_stream *stream, void *bytes, size_t size)
{
    if (!stream->archive)
        return gzread(stream->zip, bytes, (unsigned)size);
    /* A failed call loses what it had gathered, so it is asked for no more than a decompressor makes at once.
     */
    la_ssize_t count =
        stream->archive_failed ? -1 : archive_read_data(stream->archive, bytes, MIN(size, 4096));
    stream->archive_failed = count < 0;
    return count < 0 ? -1 : count;
}

static ssize_t read_stream(void *cookie, char *bytes, size_t size)
{
    struct hg_stream *stream = cookie;
    size_t count = MIN(size, stream->head_size - stream->head_read);
    memcpy(bytes, stream->head + stream->head_read, count);
    stream->head_read += count;
    return count ? (ssize_t)count : read_decompressed(stream, bytes, size);
}

static void read_head(struct hg_stream *stream)
{
    ssize_t count = read_decompressed(stream, stream->head, sizeof stream->head);
    stream->head_size = count > 0 ? (size_t)count : 0;
}

/* pcapng's first block, or one of pcap's magic numbers in either byte order. */
static bool starts_as_capture(const uint8_t *head)
{
    return memcmp(head, "\n\r\r\n", 4) == 0 || memcmp(head, "\xa1\xb2", 2) == 0 ||
           memcmp(head + 2, "\xb2\xa1", 2) == 0;
}

static void start_archive(struct hg_stream *stream)
{
    struct archive *archive = stream->archive = hg_need(archive_read_new());
    stream->archive_input = memcpy(hg_need(malloc(HG_STREAM_BUFFER)), stream->head, stream->head_size);
    stream->archive_pending = stream->head_size;
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_format_raw(archive);
    struct archive_entry *entry;
    stream->archive_failed = archive_read_open(archive, stream, NULL, feed_archive, NULL) != ARCHIVE_OK ||
                             archive_read_next_header(archive, &entry) != ARCHIVE_OK;
    read_head(stream);
}

int hg_stream_open(struct hg_stream *stream, const char *path, struct hg_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    stream->name = is_stdin ? "standard input" : path;
    stream->descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (stream->descriptor < 0 || fstat(stream->descriptor, &stream->status) < 0)
        return hg_fail(error, "%s: %s; give a capture file that can be read", stream->name, strerror(errno));

    /* With a buffer this much smaller than stdio's, zlib reads a plain file straight into that. */
    stream->zip = hg_need(gzdopen(stream->descriptor, "rb"));
    gzbuffer(stream->zip, HG_STREAM_BUFFER / 4);
    read_head(stream);
    if (stream->head_size && !starts_as_capture(stream->head))
        start_archive(stream);
    stream->file = hg_need(fopencookie(stream, "r", (cookie_io_functions_t){.read = read_stream}));
    setvbuf(stream->file, stream->buffer, _IOFBF, sizeof stream->buffer);
    __fsetlocking(stream->file, FSETLOCKING_BYCALLER);
    return 0;
}

int hg_stream_check(const struct hg_stream *stream, uint64_t frames_read, struct hg_error *error)
{
    int code;
    const char *text = gzerror(stream->zip, &code);
    const char *cause = strstr(text, ": "); /* zlib begins with the descriptor's number */
    cause = cause ? cause + 2 : text;
    if (code == Z_ERRNO)
        return hg_fail(error, "%s: %s; give a capture file that can be read", stream->name, cause);
    if (code != Z_OK)
        return hg_fail(error, "%s: the gzip data is %s after %ju frames (%s); get a whole copy", stream->name,
                       code == Z_BUF_ERROR ? "cut off" : "damaged", (uintmax_t)frames_read, cause);
    if (!stream->archive_failed)
        return 0;
    cause = archive_error_string(stream->archive);
    return hg_fail(error,
                   "%s: the compressed data is cut off or damaged after %ju frames (%s); get a whole copy",
                   stream->name, (uintmax_t)frames_read, cause ? cause : "it ends too early");
}

off_t hg_stream_offset(const struct hg_stream *stream)
{
    return gzoffset(stream->zip);
}

void hg_stream_close(struct hg_stream *stream)
{
    if (stream->file)
        fclose(stream->file);
    archive_read_free(stream->archive);
    free(stream->archive_input);
    if (stream->zip)
        gzclose(stream->zip);
}
