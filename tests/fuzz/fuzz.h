/* What the fuzz targets share. An input is a series of parts, with FUZZ_SEPARATOR between them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define FUZZ_SEPARATOR "\n====\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define fuzz_check(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Checks that it is one line that a terminal would only print. */
void fuzz_check_message(const char *text);

struct fuzz_bytes {
    const uint8_t *data;
    size_t size;
};

/* Each target has both. An input must leave nothing behind that changes what the next one does. */
void fuzz_set_up(void);
void fuzz_run(struct fuzz_bytes input);

/* Both take from the front. Once nothing is left they give 0, or an empty part. */
uint8_t fuzz_byte(struct fuzz_bytes *rest);
struct fuzz_bytes fuzz_until(struct fuzz_bytes *rest, const char *separator);

static inline struct fuzz_bytes fuzz_part(struct fuzz_bytes *rest)
{
    return fuzz_until(rest, FUZZ_SEPARATOR);
}

/* A copy on the heap with nothing after it. */
uint8_t *fuzz_copy(struct fuzz_bytes bytes);
