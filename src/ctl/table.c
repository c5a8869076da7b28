#include "ctl/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#define LIBBSD_NETBSD_VIS 1 /* the header warns until one of its dialects is chosen */
#include <bsd/vis.h>

#include "base/error.h"
#include "ctl/figure.h"

char *hg_printable(const char *text)
{
    char *safe = hg_need(calloc(strlen(text) + 1, 4));
    strvis(safe, text, VIS_OCTAL | VIS_CSTYLE | VIS_TAB | VIS_NL | VIS_NOSLASH);
    return safe;
}

void hg_print_line(FILE *out, const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    char *safe = hg_printable(line);
    fprintf(out, "%s\n", safe);
    free(safe);
}

void hg_table_text(struct hg_table *table, const char *text)
{
    hg_strings_take(&table->cells, hg_printable(text));
}

void hg_table_count(struct hg_table *table, long long count)
{
    hg_strings_add(&table->cells, hg_figure_count(count).text);
}

static int width_of(const char *text)
{
    size_t size = strlen(text) + 1;
    wchar_t *wide = hg_need(calloc(size, sizeof *wide));
    mbstowcs(wide, text, size);
    int width = wcswidth(wide, size);
    free(wide);
    return MAX(width, 0);
}

static void print_cell(FILE *out, const char *const *heading, int width, const char *text)
{
    int padding = width - width_of(text);
    if (**heading == '>')
        fprintf(out, "%*s%s", padding, "", text);
    else
        fprintf(out, "%s%*s", text, heading[1] ? padding : 0, "");
    fputs(heading[1] ? "  " : "\n", out);
}

void hg_table_finish(struct hg_table *table, FILE *out)
{
    const char *const *headings = table->headings;
    int *widths = table->widths;
    size_t columns = 0;
    do {
        int width = width_of(headings[columns] + (*headings[columns] == '>'));
        widths[columns] = MAX(widths[columns], width);
    } while (headings[++columns]);
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = width_of(table->cells.items[i]);
        widths[i % columns] = MAX(widths[i % columns], width);
    }
    for (size_t i = 0; table->cells.count && !table->has_printed && i < columns; i++)
        print_cell(out, &headings[i], widths[i], headings[i] + (*headings[i] == '>'));
    for (size_t i = 0; i < table->cells.count; i++)
        print_cell(out, &headings[i % columns], widths[i % columns], table->cells.items[i]);
    table->has_printed |= table->cells.count != 0;
    hg_strings_clear(&table->cells);
}
