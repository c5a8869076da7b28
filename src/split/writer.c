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

static bool is_pcapng(const struct hg_writer *writer)
{
    return writer->link_type_count > 1;
}

static char *path_of(const struct hg_writer *writer, unsigned sensor, bool pcapng)
{
    return hg_format("%s/sensor-%u.%s", writer->config->directory, sensor, pcapng ? "pcapng" : "pcap");
}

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

static bool is_input(const char *path, const struct hg_capture_merge *captures)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    for (unsigned i = 0; exists && i < captures->count; i++) {
        const struct stat *input = &captures->readers[i]->stream.status;
        if (status.st_dev == input->st_dev && status.st_ino == input->st_ino)
            return true;
    }
    return false;
}

static int open_output(const struct hg_writer *writer, struct hg_output *output, struct hg_error *error)
{
    if (is_input(output->path, writer->captures))
        return hg_refuse(error, "%s is the capture being read; give -w another folder", output->path);
    int descriptor = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    output->created = descriptor >= 0;
    if (descriptor < 0 && errno == EEXIST) {
        if (!writer->config->force)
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

static int truncate_and_write_header(const struct hg_writer *writer, struct hg_output *output,
                                     struct hg_error *error)
{
    /* EINVAL is for a pipe or a device, which has nothing to empty. */
    if (!output->created && ftruncate(fileno(output->file), 0) < 0 && errno != EINVAL)
        return fail_to_create(output->path, error);
    if (!is_pcapng(writer)) {
        hg_output_pcap_header(output, writer->link_field, writer->tick);
        return 0;
    }
    hg_output_pcapng_header(output);
    for (unsigned i = 0; i < writer->link_type_count; i++)
        hg_output_pcapng_interface(output, writer->link_types[i]);
    return 0;
}

static void free_outputs(struct hg_output *outputs, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        free(outputs[i].path);
    free(outputs);
}

/* Returns NULL on error, and leaves no new file behind. */
static struct hg_output *open_outputs(const struct hg_writer *writer, struct hg_error *error)
{
    struct hg_output *outputs = hg_need(calloc(writer->count, sizeof *outputs));
    int failed = 0;
    for (unsigned i = 0; i < writer->count && !failed; i++) {
        outputs[i].path = path_of(writer, i, is_pcapng(writer));
        failed = open_output(writer, &outputs[i], error);
    }
    for (unsigned i = 0; i < writer->count && !failed; i++)
        failed = truncate_and_write_header(writer, &outputs[i], error);
    if (!failed)
        return outputs;
    for (struct hg_output *output = outputs; output < outputs + writer->count; output++) {
        if (output->file)
            fclose(output->file);
        if (output->created)
            unlink(output->path);
    }
    free_outputs(outputs, writer->count);
    return NULL;
}

/* Someone who reads DIR/sensor-* would see those frames twice. */
static void warn_of_leftovers(const struct hg_writer *writer)
{
    char *paths[] = {path_of(writer, writer->count, is_pcapng(writer)),
                     path_of(writer, 0, !is_pcapng(writer))};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        if (access(paths[i], F_OK) == 0)
            warnx("%s and any after it are not part of this split, and stay as they are", paths[i]);
        free(paths[i]);
    }
}

/* Returns the link type's interface, which is the count if it has none yet. */
static unsigned interface_of(const struct hg_writer *writer, uint16_t link_type)
{
    unsigned interface = 0;
    while (interface < writer->link_type_count && writer->link_types[interface] != link_type)
        interface++;
    return interface;
}

static void adopt_format(struct hg_writer *writer, const struct hg_reader *reader)
{
    uint16_t link_type;
    for (size_t i = 0; hg_reader_link_type(reader, i, &link_type); i++)
        if (interface_of(writer, link_type) == writer->link_type_count)
            writer->link_types[writer->link_type_count++] = link_type;
    if (reader->tick < writer->tick)
        writer->tick = reader->tick;
    /* The captures disagree about the FCS, so the files say nothing of it. */
    if (reader->link_field != writer->link_field)
        writer->link_field = (uint16_t)writer->link_field;
}

struct hg_writer *hg_writer_open(const struct hg_config *config, const struct hg_capture_merge *captures,
                                 struct hg_error *error)
{
    struct hg_writer *writer = hg_need(calloc(1, sizeof *writer));
    writer->config = config;
    writer->captures = captures;
    writer->count = config->sensor_count;
    writer->tick = HG_MICROSECOND;
    writer->link_field = captures->readers[0]->link_field;
    for (unsigned i = 0; i < captures->count; i++)
        adopt_format(writer, captures->readers[i]);
    if (make_folder(config->directory, error) || !(writer->outputs = open_outputs(writer, error))) {
        free(writer);
        return NULL;
    }
    return writer;
}

static bool has_failed(const struct hg_writer *writer)
{
    return writer->failure.status != HG_DONE;
}

static void note_failure(struct hg_writer *writer, const struct hg_output *output)
{
    if (output->failure && !has_failed(writer))
        hg_error_set(&writer->failure, HG_FAILED,
                     "%s: %s, so the split is incomplete; make room and repeat it with --force, or give -w "
                     "another folder",
                     output->path, strerror(output->failure));
}

static void close_outputs(struct hg_writer *writer)
{
    for (struct hg_output *output = writer->outputs; output < writer->outputs + writer->count; output++) {
        hg_output_close(output);
        note_failure(writer, output);
    }
}

/* Copies a pcap file's records to the first interface of a pcapng file, and removes it. */
static int move_records(const char *path, struct hg_output *to, struct hg_error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return hg_fail(error,
                       "%s: a second link type has come, and only a regular file can be rewritten as "
                       "pcapng; give -w another folder",
                       path);
    struct hg_reader *reader = hg_reader_open(path, error);
    if (!reader)
        return -1;
    while (hg_reader_advance(reader) > 0)
        hg_output_pcapng_record(to, &reader->record, 0, NULL);
    int result = reader->state;
    if (result)
        *error = reader->failure;
    else
        unlink(path);
    hg_reader_close(reader);
    return result;
}

/* pcapng may describe an interface anywhere, and a pipe cannot be searched for that beforehand. */
static void rewrite_as_pcapng(struct hg_writer *writer)
{
    close_outputs(writer);
    struct hg_output *outputs = has_failed(writer) ? NULL : open_outputs(writer, &writer->failure);
    if (!outputs)
        return;
    for (unsigned i = 0; i < writer->count && !has_failed(writer); i++)
        move_records(writer->outputs[i].path, &outputs[i], &writer->failure);
    free_outputs(writer->outputs, writer->count);
    writer->outputs = outputs;
}

static void add_link_type(struct hg_writer *writer, uint16_t link_type)
{
    bool was_pcapng = is_pcapng(writer);
    writer->link_types[writer->link_type_count++] = link_type;
    if (!was_pcapng)
        rewrite_as_pcapng(writer);
    for (unsigned i = 0; was_pcapng && i < writer->count; i++)
        hg_output_pcapng_interface(&writer->outputs[i], link_type);
}

void hg_writer_put(struct hg_writer *writer, unsigned sensor, const struct hg_record *record)
{
    unsigned interface = interface_of(writer, record->link_type);
    if (interface == writer->link_type_count && !has_failed(writer))
        add_link_type(writer, record->link_type);
    if (has_failed(writer))
        return;
    struct hg_output *output = &writer->outputs[sensor];
    if (is_pcapng(writer))
        hg_output_pcapng_record(output, record, interface, NULL);
    else
        hg_output_pcap_record(output, record, writer->tick);
    note_failure(writer, output);
}

int hg_writer_finish(struct hg_writer *writer, struct hg_error *error)
{
    close_outputs(writer);
    if (has_failed(writer)) {
        *error = writer->failure;
        return -1;
    }
    warn_of_leftovers(writer);
    return 0;
}

void hg_writer_free(struct hg_writer *writer)
{
    free_outputs(writer->outputs, writer->count);
    free(writer);
}
