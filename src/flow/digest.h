/* A keyed hash of a packet's bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The value holds only within one process. Any thread may call it. */
uint64_t hg_digest(const uint8_t *bytes, size_t size, uint64_t seed);
