/* Follows the secondary processes that read shared rings, and takes back what a dead one held. */
#pragma once

#include <sys/types.h>

#include <event2/event.h>
#include <jansson.h>

#include "base/error.h"
#include "sensor/shared.h"

struct hg_readers;

/* After the EAL has started. It runs on the event loop's thread from then on. */
struct hg_readers *hg_readers_open(struct event_base *events);
void hg_readers_close(struct hg_readers *readers);

/* Before the ring gets its first frame. A ring is watched until the end; adding it again does nothing. */
void hg_readers_watch(struct hg_readers *readers, struct hg_shared_ring *shared);

/* Whether a living secondary process could be reading the ring now. */
bool hg_readers_present(struct hg_readers *readers, const struct hg_shared_ring *ring);

/* The process is about to become the reader of these rings. Returns 0, or -1 if one has a live reader. */
int hg_readers_register(struct hg_readers *readers, struct hg_shared_ring *const rings[], unsigned count,
                        pid_t pid, struct hg_error *error);
