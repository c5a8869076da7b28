/*
 * The files of one pcap: sensor: NAME.pcap, NAME.1.pcap, NAME.2.pcap and so on. No file is ever overwritten.
 * A reserved field of each file's header holds a hash of its name. Only files with that mark are deleted, so
 * other programs' files and renamed copies are safe.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <sys/uio.h>

#include "sensor/sensor_config.h"

/* The sensor's thread uses it once that runs. The control thread may then touch only the atomic fields. */
struct hg_capture_files {
    char path[HG_TARGET_SIZE]; /* of number 0 */
    _Atomic uint64_t number;   /* of the open file, or else of the next to try */
    uint64_t length;           /* of the open file */
    _Atomic uint64_t size;     /* these two are the sensor's parameters */
    atomic_uint kept;
    atomic_bool prune_due;
    atomic_int failure; /* errno of the last attempt to create a file; 0 if that worked */
    uint64_t tried_at;  /* when that was */
};

/* Starts after the newest file that headgate has made of this path. */
void hg_capture_files_init(struct hg_capture_files *files, const char *path);

/* Goes on after that file too, for a folder that may have appeared since. */
void hg_capture_files_skip_existing(struct hg_capture_files *files);

/* Returns the path of the open file, which the caller frees. */
char *hg_capture_files_path(const struct hg_capture_files *files);

/* Creates the next file whose name is free, with its header. Returns its descriptor, or -1 with errno set. */
int hg_capture_files_create(struct hg_capture_files *files);

/* Appends all size bytes to the open file and returns true, or leaves it as it was and sets errno. */
bool hg_capture_files_append(struct hg_capture_files *files, int file, const struct iovec parts[],
                             size_t count, size_t size);

/* Deletes all but this many of the newest files that headgate has made. */
void hg_capture_files_prune(const struct hg_capture_files *files, size_t kept);
