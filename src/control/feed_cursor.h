/*
 * Seals and maps a reader's cursor in the background. Sealing needs the file's lock, which the reader can
 * hold for as long as it likes. For the control thread.
 */
#pragma once

#include <stdbool.h>

#include <headgate/feed.h>

struct hg_cursor_job;

/* Starts on the memory from hg_feed_cursor_create, and takes over its descriptor. */
struct hg_cursor_job *hg_cursor_job_start(int memory);

bool hg_cursor_job_is_done(const struct hg_cursor_job *job);

/*
 * Frees the job without waiting. Returns the cursor, which the caller must unmap, or NULL if the job has
 * failed or is not done.
 */
const struct hg_feed_cursor *hg_cursor_job_end(struct hg_cursor_job *job);
