/* The shunts that were asked for with headgatectl. They outlast a reload and a restart. */
#pragma once

#include "control/state.h"

/* Returns an empty list, which only the control thread may use. Release it with free. */
struct hg_shunt_list *hg_shunt_list_create(void);

/* Returns a new lookup table of the shunts for a snapshot, or NULL if the list is empty. */
struct hg_shunts *hg_shunt_list_compile(const struct hg_shunt_list *list);

/* Removes the shunts whose time is up, and returns whether there were any. */
bool hg_shunt_list_expire(struct hg_shunt_list *list, uint64_t now);

/* Adds the shunt that the state file has under this key. Returns false if it is none, or its group is gone.
 */
bool hg_shunt_list_restore(struct hg_control *control, struct hg_journal_record record);

/* Writes every shunt to the state file. */
void hg_shunt_list_keep_all(struct hg_control *control);

/* Before next replaces the configuration: follows each shunt's group by its name, or ends the shunt with it.
 */
void hg_shunt_list_regroup(struct hg_control *control, const struct hg_config *next);

/* The shunt commands of headgatectl. Their context is the struct hg_control. */
hg_command_fn hg_command_shunt_add, hg_command_shunt_del, hg_command_shunt_list;
