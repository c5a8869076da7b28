/* Points in time, as an operator writes them. Times are nanoseconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct hg_moment_context {
    uint64_t now;
    bool is_end;    /* of a period: the moment is then the end of its day, minute or second */
    uint64_t start; /* of the period that it ends, or 0 */
};

/*
 * Reads RFC 3339; a local date, time of day or both; or a duration before now. A time of day alone is the
 * first such time after the start, or without a start, the last before now. Returns 0 or -1.
 */
int hg_parse_moment(const char *text, struct hg_moment_context context, uint64_t *moment,
                    struct hg_error *error);
