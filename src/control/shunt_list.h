/* The shunts that were asked for with headgatectl. They last over a reload, but not over a restart. */
#pragma once

#include "control/control.h"

/* Returns an empty list, which only the control thread may use. Release it with free. */
struct hg_shunt_list *hg_shunt_list_create(void);

/* Returns a new lookup table of the shunts for a snapshot, or NULL if the list is empty. */
struct hg_shunts *hg_shunt_list_compile(const struct hg_shunt_list *list);

/* Removes the shunts whose time is up, and returns whether there were any. */
bool hg_shunt_list_expire(struct hg_shunt_list *list, uint64_t now);

/* The shunt commands of headgatectl. Their context is the struct hg_control. */
hg_command_fn hg_command_shunt_add, hg_command_shunt_del, hg_command_shunt_list;
