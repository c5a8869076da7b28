/* pcap: capture files. Not through pcap_dump, which cannot take back half a record when the disk is full. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pcap/pcap.h>

#include "base/clock.h"
#include "buffer/arrival.h"
#include "sensor/sensor.h"

#define RETRY_CREATING_AFTER HG_SECOND

/* Longer writes take large pages of the page cache, which virtual machines supply slowly. */
#define LONGEST_WRITE 64000u

struct record {
    uint32_t seconds, microseconds, length, wire_length;
};

/* Returns how many of the frames to write at once to the open file. An empty file takes one of any length. */
static unsigned frames_that_fit(const struct hg_capture_files *files, struct rte_mbuf *const frames[],
                                unsigned count)
{
    uint64_t length = files->length, size = files->size;
    uint64_t limit = RTE_MIN(size ? size : UINT64_MAX, length + LONGEST_WRITE);
    unsigned fit = 0;
    while (fit < count && (length += sizeof(struct record) + frames[fit]->data_len) <= limit)
        fit++;
    return fit || files->length > sizeof(struct pcap_file_header) ? fit : 1;
}

/* The kernel takes longer over each part of a write than it takes to copy a short frame, so those are joined.
 */
static bool append_records(struct hg_sensor *sensor, struct rte_mbuf *const frames[], size_t count)
{
    enum { LONGEST_COPIED = 512, FETCH_AHEAD = 8 };
    uint8_t joined[LONGEST_WRITE], *start = joined, *end = joined;
    struct iovec parts[2 * (LONGEST_WRITE / LONGEST_COPIED) + 1];
    size_t part_count = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + FETCH_AHEAD < count) {
            rte_prefetch0(hg_stamp_of(frames[i + FETCH_AHEAD]));
            rte_prefetch0(hg_bytes(frames[i + FETCH_AHEAD]));
        }
        uint32_t length = frames[i]->data_len;
        struct hg_stamp stamp = hg_stamp_at(hg_arrived_at(frames[i]));
        struct record record = {stamp.seconds, stamp.nanoseconds / 1000, length,
                                hg_original_length(frames[i])};
        end = mempcpy(end, &record, sizeof record);
        size += sizeof record + length;
        if (length <= LONGEST_COPIED) {
            end = mempcpy(end, hg_bytes(frames[i]), length);
            continue;
        }
        parts[part_count++] = (struct iovec){start, (size_t)(end - start)};
        parts[part_count++] = (struct iovec){hg_bytes(frames[i]), length};
        start = end;
    }
    if (start != end)
        parts[part_count++] = (struct iovec){start, (size_t)(end - start)};
    return hg_capture_files_append(&sensor->files, sensor->io_thread.descriptor, parts, part_count, size);
}

/* The oldest file goes first, because the next may need its room on the disk. */
static bool start_next_file(struct hg_sensor *sensor)
{
    struct hg_capture_files *files = &sensor->files;
    int *file = &sensor->io_thread.descriptor;
    unsigned kept = files->kept;
    if (*file >= 0) {
        close(*file);
        files->number++;
    } else {
        hg_capture_files_skip_existing(files);
    }
    if (kept)
        hg_capture_files_prune(files, kept - 1);
    *file = hg_capture_files_create(files);
    return *file >= 0;
}

static unsigned write_records(struct hg_sensor *sensor, struct rte_mbuf *const frames[], unsigned count)
{
    for (unsigned done = 0, fit; done < count; done += fit) {
        fit = sensor->io_thread.descriptor < 0 ? 0
                                               : frames_that_fit(&sensor->files, frames + done, count - done);
        if (fit ? !append_records(sensor, frames + done, fit) : !start_next_file(sensor))
            return done;
    }
    return count;
}

static void tidy_files(struct hg_sensor *sensor)
{
    struct hg_capture_files *files = &sensor->files;
    /* A sensor without a file is down, so it may get no frame that would make it try again. */
    if (files->failure && hg_monotonic_now() - files->tried_at >= RETRY_CREATING_AFTER)
        start_next_file(sensor);
    if (!files->prune_due)
        return;
    files->prune_due = false;
    unsigned kept = files->kept;
    if (kept)
        hg_capture_files_prune(files, kept);
}

/* Nothing is deleted before this, so a reload that fails leaves every old file. */
static void configure_pcap(struct hg_sensor *sensor)
{
    sensor->files.size = sensor->config.file_size;
    sensor->files.kept = sensor->config.files;
    sensor->files.prune_due = true;
}

static void remove_file(const struct hg_sensor *sensor)
{
    char *path = hg_capture_files_path(&sensor->files);
    if (sensor->files.length)
        unlink(path);
    free(path);
}

static int open_pcap(struct hg_sensor *sensor, struct hg_error *error)
{
    static const struct hg_io_writer writer = {
        .write = write_records, .fails_whole_batch = true, .tidy = tidy_files};
    const char *path = sensor->config.target;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return hg_refuse(error, "%s exists, and is not an ordinary file; name a file in a writable folder",
                         path);

    hg_capture_files_init(&sensor->files, path);
    int file = hg_capture_files_create(&sensor->files);
    int failure = sensor->files.failure;
    if (failure && failure != ENOSPC && failure != EDQUOT && !sensor->may_open_later)
        return hg_refuse(error, "cannot create %s: %s; name a file in a writable folder", path,
                         strerror(failure));
    if (failure)
        warnx("cannot create %s: %s; its sensor is down until that works", path, strerror(failure));
    if (hg_io_thread_start(sensor, file, &writer, error) == 0)
        return 0;
    remove_file(sensor);
    return -1;
}

static const char *pcap_fault(struct hg_sensor *sensor, uint64_t now)
{
    const char *fault = hg_io_thread_fault(sensor, now);
    int failure = sensor->files.failure;
    return failure ? strerror(failure) : fault;
}

const struct hg_sensor_ops hg_pcap_ops = {.open = open_pcap,
                                          .undo = remove_file,
                                          .configure = configure_pcap,
                                          .fault = pcap_fault,
                                          .needs_arrival = true};
