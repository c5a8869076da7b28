/*
 * The feed socket and its connections, on which readers ask for feeds and are woken. It sets the reader of
 * each queue. Everything here runs on the control thread.
 */
#pragma once

#include "control/control.h"

/* Returns the listener, whose socket lies beside the control socket, or NULL on error. */
struct hg_feed_listener *hg_feed_listener_open(struct hg_control *control, struct hg_error *error);

/* Listens beside another control socket from now on. Readers stay connected. */
void hg_feed_listener_move(struct hg_feed_listener *listener, const char *control_path);

/* Lets new readers start, and forgets those that have gone. Call it at each tick, with the control lock. */
void hg_feed_listener_watch(struct hg_feed_listener *listener);

/* Ends the connection that reads or has asked for the queue, if any. The lcore must have left the queue. */
void hg_feed_listener_disconnect(struct hg_feed_listener *listener, const struct hg_feed_queue *queue);

/* Removes the socket, so that no reader comes back. The connections stay, but it must not be watched again.
 */
void hg_feed_listener_stop(struct hg_feed_listener *listener);

/* Ends the remaining connections of a listener that has been stopped, and frees it. */
void hg_feed_listener_close(struct hg_feed_listener *listener);

/* Writes into the feed's memory how many frames have been dropped for it. */
void hg_feed_publish_drops(const struct hg_control *control, const struct hg_sensor_entry *entry);
