/* Work that may block or take long, and whose end nobody waits for. Any thread may call these functions. */
#pragma once

/* Calls work on a thread of its own. If the process can start no thread, it calls work before it returns. */
void hg_run_in_background(void (*work)(void *argument), void *argument);

/* Returns how many of those calls have not ended yet. */
unsigned hg_background_count(void);
