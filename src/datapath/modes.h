/* The user's choices of how the forwarding lcores run. */
#pragma once

/* In a pipeline each lcore has one stage; in parallel mode each has all three. */
enum hg_mode { HG_MODE_AUTO, HG_MODE_PIPELINE, HG_MODE_PARALLEL };

/* What an lcore does when it has no work. */
enum hg_idle { HG_IDLE_AUTO, HG_IDLE_SLEEP, HG_IDLE_SPIN };
