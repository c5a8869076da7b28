/* Numbers, written short for people. */
#pragma once

struct hg_figure {
    char text[32];
};

struct hg_figure hg_figure_count(long long count);  /* 1,234,567 */
struct hg_figure hg_figure_rate(double rate);       /* 1.23M */
struct hg_figure hg_figure_seconds(double seconds); /* 2h05m */
