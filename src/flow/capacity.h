/* How many connections are tracked unless --flows says otherwise. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The machine's memory, or the lowest limit on this process or its control group. In bytes. */
uint64_t hg_memory_at_hand(void);

/* The capacity for inputs of this speed together, which is 0 if it is not known. */
uint32_t hg_default_capacity(uint64_t megabits, uint64_t memory);

/* Refuses a capacity whose table would not fit in that memory once it is full. Returns 0 or -1. */
int hg_check_capacity(uint32_t capacity, uint64_t memory, struct hg_error *error);
