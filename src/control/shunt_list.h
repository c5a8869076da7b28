/*
 * The shunts that were asked for with headgatectl. They outlast a reload and a restart. Only the control
 * thread may call these functions.
 */
#pragma once

#include "control/state.h"

struct hg_shunt {
    struct hg_kept_tuple ends; /* without ports for a pair of hosts */
    const char *group;         /* one of the configuration's, or "" for all */
    uint64_t expiry;           /* by the dataplane's clock */
};

#define HG_LONGEST_SHUNT (HG_SECOND * 366 * 86400)

/* Returns an empty list. */
struct hg_shunt_list *hg_shunt_list_create(void);

/* Frees the list, once no lcore runs. */
void hg_shunt_list_free(struct hg_shunt_list *list);

/* Returns the shunts for a new snapshot, which releases them with free, or NULL if there are none. */
struct hg_shunts *hg_shunt_list_view(struct hg_control *control);

/* How many shunts are in force. */
unsigned hg_shunt_list_count(const struct hg_shunt_list *list);

/* Adds a shunt, or gives the same one a new expiry. Returns -1 if the list is full. */
int hg_shunt_list_add(struct hg_control *control, const struct hg_shunt *shunt, struct hg_error *error);

/* Ends the shunt of these ends in its group or, for "", each of them. Returns whether there was any. */
bool hg_shunt_list_remove(struct hg_control *control, const struct hg_shunt *shunt);

/* Removes a bounded number of the shunts that have ended. Returns whether a new snapshot is due. */
bool hg_shunt_list_expire(struct hg_control *control, uint64_t now);

/* A place in the list, which stays good however the list changes. It starts as all zeros. */
struct hg_shunt_cursor {
    unsigned scope;
    uint64_t signature;
};

/* Reads the next shunt, whose group is valid until the list changes. Returns false at the end. */
bool hg_shunt_list_next(struct hg_shunt_list *list, struct hg_shunt_cursor *cursor, struct hg_shunt *shunt);

/* Adds the shunt that the state file has under this key. Returns false if it is none, or its group is gone.
 */
bool hg_shunt_list_restore(struct hg_control *control, struct hg_journal_record record);

/* Before next replaces the configuration: ends the shunts of the groups that it does not have. */
void hg_shunt_list_regroup(struct hg_control *control, const struct hg_config *next);

/* At the stop: removes the remaining shunts of groups that are gone, lest one of the same name get them. */
void hg_shunt_list_finish_removals(struct hg_control *control);
