/*
 * Reloading. A thread of its own reads and compiles the rules, makes feeds and starts ports, and later frees
 * what is no longer used, because all that can take seconds. The event loop only swaps them in.
 */
#pragma once

#include "control/control.h"

/* Returns an idle reloader. Only the control thread may call this and the functions below. */
struct hg_reloader *hg_reloader_create(void);

/* Waits for a reload that is under way, and fails the calls that wait. */
void hg_reloader_destroy(struct hg_reloader *reloader);

/* Asks for a reload that reads the files after this call. call gets the outcome, and may be NULL. */
void hg_reloader_request(struct hg_reloader *reloader, struct hg_call *call);

/* Takes the reload's next step, if one is due. The caller holds the control lock. */
void hg_reloader_advance(struct hg_control *control);
