/* What the kernel says about the machine's CPUs. */
#pragma once

#include <sched.h>

/* The CPUs that isolcpus= keeps the scheduler off. */
cpu_set_t hg_isolated_cpus(void);
