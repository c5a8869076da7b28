#include "control/state.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "control/shunt_list.h"

#define DRAIN_KEY "drain "

struct hg_state {
    char *path;
    int lock; /* or -1 */
    struct hg_journal *journal;
    uint64_t token;
};

/* Without --state the file is named after the control socket, which only one process can have. */
static int lock_folder(struct hg_state *state, struct hg_error *error)
{
    char *name = hg_format("%s.lock", state->path);
    state->lock =
        hg_make_parents(name, 0750) ? -1 : open(name, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640);
    int failure = state->lock < 0 || flock(state->lock, LOCK_EX | LOCK_NB) ? errno : 0;
    free(name);
    if (failure == EWOULDBLOCK)
        return hg_fail(error, "--state: another process keeps %.200s; give each its own folder", state->path);
    /* A full disk must not keep the sensors from their traffic. */
    if (failure && failure != ENOSPC && failure != EDQUOT)
        return hg_refuse(error, "--state: cannot keep %.200s: %s; name a writable folder", state->path,
                         strerror(failure));
    return 0;
}

struct hg_state *hg_state_claim(const struct hg_config *config, struct hg_error *error)
{
    struct hg_state *state = hg_need(malloc(sizeof *state));
    *state = (struct hg_state){.path = hg_need(strdup(config->state_file)), .lock = -1};
    if (!config->state || lock_folder(state, error) == 0)
        return state;
    hg_state_close(state);
    return NULL;
}

static bool restore_record(void *context, struct hg_journal_record record)
{
    struct hg_control *control = context;
    if (strncmp(record.key, DRAIN_KEY, strlen(DRAIN_KEY)) != 0)
        return hg_shunt_list_restore(control, record);
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        if (strcmp(entry->sensor.config.identity, record.key + strlen(DRAIN_KEY)) == 0) {
            warnx("sensor %s is draining, as it was before the restart", entry->sensor.config.name);
            entry->draining = true;
            return true;
        }
    }
    return false;
}

void hg_state_restore(struct hg_control *control)
{
    control->state->journal = hg_journal_open(control->state->path, restore_record, control);
}

void hg_state_move(struct hg_control *control, struct hg_state *next)
{
    struct hg_state *old = control->state;
    next->journal = old->journal;
    next->token = hg_journal_move(next->journal, next->path);
    control->state = next;
    old->journal = NULL;
    hg_state_close(old);
}

void hg_state_close(struct hg_state *state)
{
    if (!state)
        return;
    if (state->journal)
        hg_journal_close(state->journal);
    if (state->lock >= 0)
        close(state->lock);
    free(state->path);
    free(state);
}

void hg_state_keep(struct hg_control *control, struct hg_journal_record record)
{
    if (control->state)
        control->state->token = hg_journal_set(control->state->journal, record);
}

void hg_set_draining(struct hg_control *control, struct hg_sensor_entry *entry, bool draining)
{
    char key[HG_JOURNAL_KEY_SIZE];
    snprintf(key, sizeof key, DRAIN_KEY "%s", entry->sensor.config.identity);
    entry->draining = draining;
    hg_state_keep(control, (struct hg_journal_record){key, draining ? HG_JOURNAL_FOREVER : 0});
}

uint64_t hg_state_token(const struct hg_state *state)
{
    return state ? state->token : 0;
}

bool hg_state_is_past(const struct hg_state *state, uint64_t token)
{
    return !state || hg_journal_is_past(state->journal, token);
}

const char *hg_state_fault(const struct hg_state *state)
{
    int failure = state && state->journal ? hg_journal_failure(state->journal) : 0;
    return failure ? strerror(failure) : NULL;
}
