/* What a reader must be told to find its rings. */
#pragma once

#include <jansson.h>

#include "secondary/reader_program.h"

/*
 * The answer to headgatectl attach for these sensors, which are one family: {"text": what to print}.
 * Call it in the running primary, whose EAL settings the reader must share.
 */
json_t *hg_attach_describe(const struct hg_reader_program *const programs[],
                           const struct hg_sensor_config *const sensors[], unsigned count,
                           const char *control);
