/* Text for a terminal: aligned columns, and no control character from anybody's names. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/list.h"

#define HG_MOST_COLUMNS 16

struct hg_table {
    const char *const *headings; /* ends in NULL; one that starts with '>' is aligned to the right */
    struct hg_strings cells;
    int widths[HG_MOST_COLUMNS];
    bool has_printed;
};

#define HG_TABLE(...)                                                                                        \
    {                                                                                                        \
        .headings = (const char *const[])                                                                    \
        {                                                                                                    \
            __VA_ARGS__, NULL                                                                                \
        }                                                                                                    \
    }

/* Both add the next cell, row by row. */
void hg_table_text(struct hg_table *table, const char *text);
void hg_table_count(struct hg_table *table, long long count);

/* Prints the table unless it is empty, and frees its cells. Rows that are added afterwards continue it. */
void hg_table_finish(struct hg_table *table, FILE *out);

/* In fresh memory, with what a terminal would act on escaped. */
char *hg_printable(const char *text);

/* Prints one line that way. */
void hg_print_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
