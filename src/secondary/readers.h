/*
 * Follows the secondary processes that read shared rings, and takes back what a dead one held. That needs
 * /proc and DPDK's locks, which can block, so a thread of its own does it. Unless a comment says otherwise,
 * these functions are for the control thread, and return at once.
 */
#pragma once

#include <sys/types.h>

#include "secondary/reader_program.h"
#include "sensor/sensor.h"

struct hg_readers;

/* programs ends in NULL. */
struct hg_readers *hg_readers_open(const struct hg_reader_program *const programs[]);

/* Makes room in DPDK's heap on this NUMA node, and starts to scan for secondary processes. Needs the EAL. */
void hg_readers_start(struct hg_readers *readers, int node);

/* Stops scanning and frees readers, which may be NULL. */
void hg_readers_close(struct hg_readers *readers);

/*
 * Starts to watch the sensor's ring. Call it before the ring gets its first frame; a second call does
 * nothing. The sensor must stay at its address until hg_readers_close.
 */
void hg_readers_watch(struct hg_readers *readers, const struct hg_sensor *sensor);

/* Whether a living secondary process could be reading the sensor's ring, as of the last scan. */
bool hg_readers_present(struct hg_readers *readers, const struct hg_sensor *sensor);

/*
 * Whether scanning has been blocked for seconds, which means that a stopped or dead process holds one of
 * DPDK's locks. Any thread may call it.
 */
bool hg_readers_blocked(const struct hg_readers *readers);

/* Whether no stopped process explains that, so that only a restart helps. */
bool hg_readers_deadlocked(const struct hg_readers *readers);

/*
 * Notes that headgatectl run, as process pid, is about to start the reader of these sensors. Returns 0, or -1
 * if one of them has a living reader, or one whose remains are still to be cleared.
 */
int hg_readers_register(struct hg_readers *readers, const struct hg_sensor *const sensors[], unsigned count,
                        pid_t pid, struct hg_error *error);
