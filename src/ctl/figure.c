#include "ctl/figure.h"

#include <stdio.h>

struct hg_figure hg_figure_count(long long count)
{
    struct hg_figure figure = {""};
    char digits[24], *end = figure.text;
    int length = snprintf(digits, sizeof digits, "%lld", count);
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return figure;
}

struct hg_figure hg_figure_rate(double rate)
{
    static const char *const units[] = {"", "k", "M", "G", "T"};
    struct hg_figure figure;
    unsigned unit = 0;
    for (; rate >= 999.5 && unit < 4; unit++)
        rate /= 1000;
    snprintf(figure.text, sizeof figure.text, "%.3g%s", rate, units[unit]);
    return figure;
}

struct hg_figure hg_figure_seconds(double seconds)
{
    struct hg_figure figure;
    unsigned whole = (unsigned)seconds;
    if (whole < 60)
        snprintf(figure.text, sizeof figure.text, "%us", whole);
    else if (whole < 3600)
        snprintf(figure.text, sizeof figure.text, "%um%02us", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(figure.text, sizeof figure.text, "%uh%02um", whole / 3600, whole / 60 % 60);
    else
        snprintf(figure.text, sizeof figure.text, "%ud%02uh", whole / 86400, whole / 3600 % 24);
    return figure;
}
