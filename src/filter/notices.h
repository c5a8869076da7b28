/* Warnings about rules that are valid. */
#pragma once

#include <stddef.h>

#define HG_MAX_NOTICES 20

struct hg_notices {
    size_t count;
    char *texts[HG_MAX_NOTICES + 1]; /* the last one counts those for which there was no room */
};

/* Adds a warning. Past HG_MAX_NOTICES, it only counts it. */
void hg_notices_add(struct hg_notices *notices, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* To be called once, after the last notice. */
void hg_notices_close(struct hg_notices *notices);

/* Frees the texts. */
void hg_notices_free(struct hg_notices *notices);
