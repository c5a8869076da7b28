/*
 * The feed socket, on which readers ask for feeds and are woken. It also closes the queues of feeds that are
 * gone. Everything here runs on the control thread.
 */
#pragma once

#include "control/control.h"

/* Returns the server, listening beside the control socket, or NULL on error. */
struct hg_feed_server *hg_feed_server_open(struct hg_control *control, struct hg_error *error);

/* Listens beside another control socket from now on. Readers stay connected. It accepts NULL. */
void hg_feed_server_move(struct hg_feed_server *server, const char *control_path);

/* Closes the socket, its connections and every feed. The lcores must have stopped. It accepts NULL. */
void hg_feed_server_close(struct hg_feed_server *server);

/*
 * Tells the readers what was dropped for them, and follows what reloads have done to the feeds. Call it at
 * each tick, with the control lock. It accepts NULL.
 */
void hg_feed_server_watch(struct hg_feed_server *server);
