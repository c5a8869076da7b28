/* What a reader must be told to find its rings. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "secondary/reader_program.h"

/*
 * Returns the answer to headgatectl attach, {"text": what to print}, for sensors of one family, or NULL.
 * Call it on the control thread of the running primary, whose EAL settings the reader must share.
 */
json_t *hg_attach_describe(const struct hg_reader_program *const programs[],
                           const struct hg_sensor_config *const sensors[], unsigned count,
                           const char *control, struct hg_error *error);
