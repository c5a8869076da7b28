/*
 * The shared memory of a feed. It is sealed, so that a reader can neither resize it nor punch holes in it,
 * which would make an lcore crash or wait for a page. An lcore calls none of these functions.
 */
#pragma once

#include <headgate/feed.h>

#include "base/error.h"

/*
 * Makes and maps the memory for a header and size bytes of records. Only this mapping can write to it.
 * Returns the header and sets the descriptor, or returns NULL on error.
 */
struct hg_feed_header *hg_feed_memory_create(uint32_t size, int *descriptor, struct hg_error *error);

/* Makes the memory for one reader's cursor. Returns its descriptor, or -1 with errno set. */
int hg_feed_cursor_create(void);

/*
 * Maps a cursor that its reader has mapped already. From then on only the reader's existing mapping can
 * change it. Returns NULL if the reader has prevented that. The reader can also make it wait.
 */
const struct hg_feed_cursor *hg_feed_cursor_map(int descriptor);

/* Unmaps a cursor, which may be NULL. */
void hg_feed_cursor_unmap(const struct hg_feed_cursor *cursor);
