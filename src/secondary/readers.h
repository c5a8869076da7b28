/*
 * Follows the secondary processes that read shared rings, and takes back the buffers that a dead one held.
 * Everything here runs on the control thread.
 */
#pragma once

#include <sys/types.h>

#include <event2/event.h>

#include "secondary/reader_program.h"
#include "sensor/sensor.h"

struct hg_readers;

/* Starts to scan for secondary processes from the event loop. Needs the EAL. programs ends in NULL. */
struct hg_readers *hg_readers_open(struct event_base *events,
                                   const struct hg_reader_program *const programs[]);

/* Stops scanning and frees readers, which may be NULL. */
void hg_readers_close(struct hg_readers *readers);

/*
 * Starts to watch the sensor's ring. Call it before the ring gets its first frame; a second call does
 * nothing. The sensor must stay at its address until hg_readers_close.
 */
void hg_readers_watch(struct hg_readers *readers, const struct hg_sensor *sensor);

/* Whether a living secondary process could be reading the sensor's ring now. */
bool hg_readers_present(struct hg_readers *readers, const struct hg_sensor *sensor);

/*
 * Notes that headgatectl run, as process pid, is about to start the reader of these sensors. Returns 0, or -1
 * if one of them has a living reader already.
 */
int hg_readers_register(struct hg_readers *readers, const struct hg_sensor *const sensors[], unsigned count,
                        pid_t pid, struct hg_error *error);
