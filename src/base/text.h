/* Numbers, durations and names as users write them. The parsers return 0 or -1. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define HG_MICROSECOND UINT64_C(1000)
#define HG_MILLISECOND UINT64_C(1000000)
#define HG_SECOND UINT64_C(1000000000)

/* Decimal, or hexadecimal after 0x. A leading zero does not mean octal. */
int hg_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value, struct hg_error *error);

/* A number that may end in k, M or G, which are powers of 1,000. */
int hg_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *value, struct hg_error *error);

/* A number and one of us, ms, s, m, h and d, as nanoseconds. */
int hg_parse_duration(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                      struct hg_error *error);

/* An IP protocol by name or number. */
int hg_parse_protocol(const char *text, uint8_t *protocol, struct hg_error *error);

/* NULL for a protocol that is known only by number. */
const char *hg_protocol_name(uint8_t protocol);

/* Returns how many characters must be inserted, deleted, replaced or swapped to turn word into name. */
size_t hg_edit_distance(const char *word, const char *name);

/* Returns the name that a misspelt word most likely meant, or NULL if none resembles it. */
const char *hg_nearest(const char *word, const char *const names[], size_t count);
