#include "split/report.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "control/unseen.h"
#include "ctl/unseen.h"

#define PROGRESS_INTERVAL (200 * HG_MILLISECOND)
#define CLEAR_LINE "\r\033[K"

struct hg_split_progress hg_progress_start(void)
{
    return (struct hg_split_progress){.wanted = isatty(STDERR_FILENO)};
}

void hg_progress_show(struct hg_split_progress *progress, const struct hg_capture_merge *captures)
{
    if (!progress->wanted)
        return;
    uint64_t now = hg_monotonic_now();
    if (now < progress->due)
        return;
    progress->due = now + PROGRESS_INTERVAL;
    fprintf(stderr, CLEAR_LINE "%" PRIu64 " frames read", captures->frames);
    int percent = hg_merge_percent(captures);
    if (percent >= 0)
        fprintf(stderr, ", %d%%", percent);
}

void hg_progress_clear(const struct hg_split_progress *progress)
{
    if (progress->wanted)
        fputs(CLEAR_LINE, stderr);
}

static void start_row(const char *name, uint64_t frames, uint64_t received)
{
    printf("%-20s %12" PRIu64 " %6.1f%%", name, frames,
           received ? 100.0 * (double)frames / (double)received : 0);
}

/* bytes is 0 where they are not counted. */
static void print_dropped(const char *name, uint64_t frames, uint64_t received, uint64_t bytes)
{
    if (!frames)
        return;
    start_row(name, frames, received);
    if (bytes)
        printf(" %15" PRIu64, bytes);
    putchar('\n');
}

#define ROW_NAME(constant, name, is_loss) "dropped: " name,

void hg_report_totals(const struct hg_writer *writer, const struct hg_offline_totals *totals)
{
    static const char *const input_reasons[] = {HG_INPUT_DROPS(ROW_NAME)};
    static const char *const group_reasons[] = {HG_GROUP_DROPS(ROW_NAME)};
    printf("%-20s %12s %7s %15s\n", "", "frames", "share", "bytes");
    for (unsigned i = 0; i < writer->count; i++) {
        start_row(strrchr(writer->outputs[i].path, '/') + 1, writer->outputs[i].frames, totals->received);
        printf(" %15" PRIu64 "\n", writer->outputs[i].bytes);
    }
    for (unsigned reason = 0; reason < HG_INPUT_DROP_COUNT; reason++)
        print_dropped(input_reasons[reason], totals->dropped[reason], totals->received, 0);
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        print_dropped(group_reasons[reason], totals->group_dropped[reason], totals->received,
                      reason == HG_GROUP_DROP_SHUNTED ? totals->shunted_bytes : 0);
    printf("%-20s %12" PRIu64 "\n", "read", totals->received);

    if (totals->unmatched_fragments)
        printf("Fragments that went by their own addresses, as the first of their datagram did not come in "
               "time: %" PRIu64 "\n",
               totals->unmatched_fragments);
    if (totals->untracked)
        printf("Frames of connections that found no room in the table (raise --flows): "
               "%" PRIu64 "\n",
               totals->untracked);
    json_t *unseen = hg_unseen_json((const struct hg_unseen_stats *[]){&totals->unseen}, 1);
    hg_print_unseen(stdout, unseen);
    json_decref(unseen);
}
