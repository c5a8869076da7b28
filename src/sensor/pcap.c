/* pcap: a capture file. Not through pcap_dump, which cannot take back half a record when the disk is full. */
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <pcap/pcap.h>

#include "buffer/arrival.h"
#include "sensor/sensor.h"

#define MICROSECOND_MAGIC 0xa1b2c3d4

struct record {
    uint32_t seconds, microseconds, length, wire_length;
};

/* Writes all of it, or leaves the file as it was. */
static bool append(int file, const struct iovec parts[], int count, size_t size)
{
    ssize_t written = writev(file, parts, count);
    if (written == (ssize_t)size)
        return true;
    if (written >= 0 && ftruncate(file, lseek(file, -written, SEEK_CUR)) == 0)
        errno = ENOSPC;
    return false;
}

static uint64_t write_records(int file, struct rte_mbuf *const frames[], unsigned count)
{
    struct record records[64];
    struct iovec parts[2 * RTE_DIM(records)];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t length = frames[i]->data_len;
        struct hg_stamp stamp = hg_stamp_at(hg_arrived_at(frames[i]));
        records[i] =
            (struct record){stamp.seconds, stamp.nanoseconds / 1000, length, hg_original_length(frames[i])};
        parts[2 * i] = (struct iovec){&records[i], sizeof records[i]};
        parts[2 * i + 1] = (struct iovec){hg_bytes(frames[i]), length};
        size += sizeof records[i] + length;
    }
    return append(file, parts, 2 * (int)count, size) ? 0 : UINT64_MAX;
}

static int open_pcap(struct hg_sensor *sensor, struct hg_error *error)
{
    const char *path = sensor->config.target;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    if (file < 0 && errno == EEXIST)
        return hg_refuse(error, "%s exists, and a capture is never overwritten; move it, or name another",
                         path);
    if (file < 0)
        return hg_refuse(error, "cannot create %s: %s; name a file in a writable folder", path,
                         strerror(errno));

    struct pcap_file_header header = {.magic = MICROSECOND_MAGIC,
                                      .version_major = PCAP_VERSION_MAJOR,
                                      .version_minor = PCAP_VERSION_MINOR,
                                      .snaplen = UINT16_MAX,
                                      .linktype = DLT_EN10MB};
    if (!append(file, &(struct iovec){&header, sizeof header}, 1, sizeof header)) {
        hg_error_set(error, HG_FAILED, "cannot write to %s: %s; make room on its disk", path,
                     strerror(errno));
        close(file);
    } else if (hg_io_thread_start(sensor, file, write_records, error) == 0) {
        return 0;
    }
    unlink(path);
    return -1;
}

static void remove_file(const struct hg_sensor *sensor)
{
    unlink(sensor->config.target);
}

const struct hg_sensor_ops hg_pcap_ops = {.open = open_pcap, .undo = remove_file, .needs_arrival = true};
