#include "control/feed_cursor.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/background.h"
#include "queue/feed_memory.h"

struct hg_cursor_job {
    int memory;
    const struct hg_feed_cursor *cursor;
    /* Both threads set this when they are through with the job. The second to do so frees it. */
    atomic_bool one_has_left;
};

static void map_cursor(void *argument)
{
    struct hg_cursor_job *job = argument;
    job->cursor = hg_feed_cursor_map(job->memory);
    close(job->memory);
    if (atomic_exchange(&job->one_has_left, true)) {
        hg_feed_cursor_unmap(job->cursor);
        free(job);
    }
}

struct hg_cursor_job *hg_cursor_job_start(int memory)
{
    struct hg_cursor_job *job = hg_need(calloc(1, sizeof *job));
    job->memory = memory;
    hg_run_in_background(map_cursor, job);
    return job;
}

bool hg_cursor_job_is_done(const struct hg_cursor_job *job)
{
    return job->one_has_left;
}

const struct hg_feed_cursor *hg_cursor_job_end(struct hg_cursor_job *job)
{
    if (!atomic_exchange(&job->one_has_left, true))
        return NULL;
    const struct hg_feed_cursor *cursor = job->cursor;
    free(job);
    return cursor;
}
