/* Points in time, as an operator writes them. Times are nanoseconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/*
 * Reads RFC 3339; a local date, time of day or both; or a duration before now. A time of day alone is the
 * last such time before now. With is_end, it gives the end of the day, minute or second. Returns 0 or -1.
 */
int hg_parse_moment(const char *text, uint64_t now, bool is_end, uint64_t *moment, struct hg_error *error);
