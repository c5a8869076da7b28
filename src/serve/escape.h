/* Any bytes, as text that JSON and telemetry can carry. */
#pragma once

#include <jansson.h>

/* Returns text in fresh memory, in ASCII: other bytes become \ooo, and a backslash is escaped too. */
char *hg_escape_bytes(const char *text);

/* A JSON string for any bytes, such as a file's name: what is not UTF-8 is replaced. */
json_t *hg_json_text(const char *text);
