/* Any bytes, as text that JSON and telemetry can carry. */
#pragma once

#include <jansson.h>

/* Returns text in fresh memory, in ASCII: other bytes become \ooo, and a backslash is escaped too. */
char *hg_escape_bytes(const char *text);

/* Returns a new JSON string for any bytes, such as a file's name. Text that is not UTF-8 is escaped as above.
 */
json_t *hg_json_text(const char *text);
