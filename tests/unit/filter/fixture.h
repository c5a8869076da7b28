/* Rule sets from text, in a scratch folder that is the working directory. */
#pragma once

#include <string.h>

#include "filter/rules.h"

/* Both suit cmocka's group set-up and tear-down. */
int enter_scratch(void **state);
int leave_scratch(void **state);

void write_bytes(const char *path, const char *bytes, size_t size);
void write_text(const char *path, const char *text);

/* Home is 10.0.0.0/8 and fc00::/7. */
struct hg_rules *read_file(const char *path, struct hg_error *error);

/* Through the file "rules". */
struct hg_rules *read_text(const char *text, struct hg_error *error);
