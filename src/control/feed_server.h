/*
 * Runs the feeds: it replaces the queues that a reload resizes, closes those of feeds that are gone, and has
 * a listener let readers in. Everything here runs on the control thread.
 */
#pragma once

#include "control/control.h"

/* Returns the server, listening beside the control socket, or NULL on error. */
struct hg_feed_server *hg_feed_server_open(struct hg_control *control, struct hg_error *error);

/* Listens beside another control socket from now on. Readers stay connected. It accepts NULL. */
void hg_feed_server_move(struct hg_feed_server *server, const char *control_path);

/* Closes the socket, its connections and every feed. The lcores must have stopped. It accepts NULL. */
void hg_feed_server_close(struct hg_feed_server *server);

/* Gives each feed whose size a reload has changed its queue from the table's reserve. It accepts NULL. */
void hg_feed_server_resize(struct hg_feed_server *server);

/*
 * Lets new readers start, tells readers what was dropped for them, and closes feeds that are gone. Call it at
 * each tick, with the control lock. It accepts NULL.
 */
void hg_feed_server_watch(struct hg_feed_server *server);
