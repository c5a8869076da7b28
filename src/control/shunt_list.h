/* The shunts that were asked for with headgatectl. They last over a reload, but not over a restart. */
#pragma once

#include "control/control.h"

/* Release it with free. */
struct hg_shunt_list *hg_shunt_list_create(void);

/* For a snapshot; NULL if the list is empty. */
struct hg_shunts *hg_shunt_list_compile(const struct hg_shunt_list *list);

/* Returns whether any expired. */
bool hg_shunt_list_expire(struct hg_shunt_list *list, uint64_t now);

hg_command_fn hg_command_shunt_add, hg_command_shunt_del, hg_command_shunt_list;
