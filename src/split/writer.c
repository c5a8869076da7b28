#include "split/writer.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/list.h"
#include "base/text.h"

static int fail_to_create(const char *path, struct hg_error *error)
{
    return hg_fail(error, "%s: %s; give -w a folder that you can write to", path, strerror(errno));
}

/* Creates the folder and any missing parents. */
static int make_folder(const char *folder, struct hg_error *error)
{
    char *path = hg_format("%s/", folder);
    int result = hg_make_parents(path, 0777) ? fail_to_create(folder, error) : 0;
    free(path);
    return result;
}

static bool is_input(const char *path, const struct hg_reader *reader)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == reader->status.st_dev &&
           status.st_ino == reader->status.st_ino;
}

static int open_output(struct hg_output *output, bool force, const struct hg_reader *reader,
                       struct hg_error *error)
{
    if (is_input(output->path, reader))
        return hg_refuse(error, "%s is the capture being read; give -w another folder", output->path);
    int descriptor = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    output->created = descriptor >= 0;
    if (descriptor < 0 && errno == EEXIST) {
        if (!force)
            return hg_fail(error, "%s exists; give -w another folder, or --force to overwrite it",
                           output->path);
        descriptor = open(output->path, O_WRONLY | O_CLOEXEC);
    }
    if (descriptor < 0)
        return fail_to_create(output->path, error);
    output->file = hg_need(fdopen(descriptor, "w"));
    setvbuf(output->file, NULL, _IONBF, 0);
    return 0;
}

static void record_failure(struct hg_writer *writer, const struct hg_output *output)
{
    if (writer->failure.status == HG_DONE)
        hg_error_set(&writer->failure, HG_FAILED,
                     "%s: %s, so the split is incomplete; make room and repeat it with --force, or give -w "
                     "another folder",
                     output->path, strerror(errno));
}

/* libpcap writes the file's header, into the buffer. */
static int truncate_and_write_header(struct hg_output *output, const struct hg_reader *reader,
                                     struct hg_error *error)
{
    /* EINVAL is for a pipe or a device, which has nothing to empty. */
    if (!output->created && ftruncate(fileno(output->file), 0) < 0 && errno != EINVAL)
        return fail_to_create(output->path, error);
    FILE *header = hg_need(fmemopen(output->buffer, sizeof output->buffer, "w"));
    pcap_dump_close(hg_need(pcap_dump_fopen(reader->pcap, header)));
    output->used = sizeof(struct pcap_file_header);
    return 0;
}

static void discard_outputs(struct hg_writer *writer)
{
    for (struct hg_output *output = writer->outputs; output < writer->outputs + writer->count; output++) {
        if (output->file)
            fclose(output->file);
        if (output->created)
            unlink(output->path);
    }
    hg_writer_free(writer);
}

/* Someone who reads DIR/sensor-*.pcap would see those frames twice. */
static void warn_of_leftovers(const struct hg_config *config)
{
    char *next = hg_format("%s/sensor-%u.pcap", config->directory, config->sensor_count);
    if (access(next, F_OK) == 0)
        warnx("%s and any after it are not part of this split, and stay as they are", next);
    free(next);
}

struct hg_writer *hg_writer_open(const struct hg_config *config, const struct hg_reader *reader,
                                 struct hg_error *error)
{
    unsigned count = config->sensor_count;
    struct hg_writer *writer = hg_need(calloc(1, sizeof *writer + count * sizeof *writer->outputs));
    writer->count = count;
    writer->tick = reader->tick;

    int failed = make_folder(config->directory, error);
    for (unsigned i = 0; i < count && !failed; i++) {
        writer->outputs[i].path = hg_format("%s/%s", config->directory, config->sensors[i].target);
        failed = open_output(&writer->outputs[i], config->force, reader, error);
    }
    for (unsigned i = 0; i < count && !failed; i++)
        failed = truncate_and_write_header(&writer->outputs[i], reader, error);
    if (failed) {
        discard_outputs(writer);
        return NULL;
    }
    warn_of_leftovers(config);
    return writer;
}

static void flush(struct hg_writer *writer, struct hg_output *output)
{
    if (fwrite(output->buffer, 1, output->used, output->file) != output->used)
        record_failure(writer, output);
    output->used = 0;
}

static inline void append(struct hg_writer *writer, struct hg_output *output, const void *start, size_t size)
{
    const char *bytes = start;
    for (size_t room; size > (room = sizeof output->buffer - output->used); bytes += room, size -= room) {
        memcpy(output->buffer + output->used, bytes, room);
        output->used += room;
        flush(writer, output);
    }
    memcpy(output->buffer + output->used, bytes, size);
    output->used += size;
}

/* This avoids pcap_dump, whose two calls of fwrite cost a short frame as much as the whole datapath does. */
void hg_writer_put(struct hg_writer *writer, unsigned sensor, const struct hg_record *record)
{
    struct hg_output *output = &writer->outputs[sensor];
    uint32_t header[] = {(uint32_t)(record->time / HG_SECOND),
                         (uint32_t)(record->time % HG_SECOND) / writer->tick, record->length,
                         record->wire_length};
    append(writer, output, header, sizeof header);
    append(writer, output, record->bytes, record->length);
    output->frames++;
    output->bytes += record->length;
}

int hg_writer_finish(struct hg_writer *writer, struct hg_error *error)
{
    for (struct hg_output *output = writer->outputs; output < writer->outputs + writer->count; output++) {
        flush(writer, output);
        if (fclose(output->file) != 0)
            record_failure(writer, output);
    }
    if (writer->failure.status == HG_DONE)
        return 0;
    *error = writer->failure;
    return -1;
}

void hg_writer_free(struct hg_writer *writer)
{
    for (unsigned i = 0; i < writer->count; i++)
        free(writer->outputs[i].path);
    free(writer);
}
