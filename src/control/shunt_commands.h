/* The shunt commands of headgatectl. Their context is the struct hg_control. */
#pragma once

#include "serve/server.h"

hg_command_fn hg_command_shunt_add, hg_command_shunt_del;

/* Answers with a page of "shunts". Unless the list has ended, "next" is the "from" of the following page. */
hg_command_fn hg_command_shunt_list;

/*
 * Adds a shunt for each text in "lines" but the empty ones, and answers with the "index" and "error" of those
 * that it "refused". With "more" it answers at once; otherwise once all shunts so far are in force and saved.
 */
hg_command_fn hg_command_shunt_add_lines;
