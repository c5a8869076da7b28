#include "ctl/top.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <curses.h>

#include "ctl/sample.h"
#include "ctl/table.h"
#include "ctl/views.h"

enum { ALARM_COLOUR = 1, FIRST_PERIOD_MS = 250, PERIOD_MS = 1000, LONGEST_LINE = 512 };

static volatile sig_atomic_t stopping;

static void stop(int number __attribute__((unused)))
{
    stopping = 1;
}

static struct hg_strings lines_of(const struct hg_sample *sample, const struct hg_error *error)
{
    struct hg_strings lines = {0};
    char *text;
    size_t size;
    FILE *out = hg_need(open_memstream(&text, &size));
    if (sample->ledger)
        hg_view_status(out, sample->ledger);
    else
        hg_print_line(out, HG_ALARM "%s", error->text);
    fclose(out);
    for (char *rest = text; rest && *rest;)
        hg_strings_add(&lines, strsep(&rest, "\n"));
    free(text);
    return lines;
}

static attr_t attributes_of(const struct hg_strings *lines, size_t index)
{
    const char *line = lines->items[index];
    if (strncmp(line, HG_ALARM, strlen(HG_ALARM)) == 0)
        return A_BOLD | COLOR_PAIR(ALARM_COLOUR);
    bool heading = index && !*lines->items[index - 1] && !strchr(line, ':');
    return heading ? A_BOLD : A_NORMAL;
}

/* Through a pad, which cuts long lines where the screen would wrap them. */
static void draw(const struct hg_strings *lines, int top, int left)
{
    WINDOW *pad = hg_need(newpad(LINES, LONGEST_LINE + COLS));
    for (int row = 0; row < LINES - 1 && top + row < (int)lines->count; row++) {
        wattrset(pad, attributes_of(lines, top + row));
        mvwaddnstr(pad, row, 0, lines->items[top + row], LONGEST_LINE);
    }
    wattrset(pad, A_REVERSE);
    mvwprintw(pad, LINES - 1, left, " q quits, arrows and page keys scroll%s",
              top + LINES - 1 < (int)lines->count ? "; more below " : " ");
    wnoutrefresh(stdscr);
    prefresh(pad, 0, left, 0, 0, LINES - 1, COLS - 1);
    delwin(pad);
}

static void browse(struct hg_ctl_client *client, struct hg_sample *sample, struct hg_error *error)
{
    int top = 0, left = 0;
    timeout(FIRST_PERIOD_MS);
    while (!stopping && isatty(STDIN_FILENO)) {
        struct hg_strings lines = lines_of(sample, error);
        top = MAX(0, MIN(top, (int)lines.count - (LINES - 1)));
        left = MAX(0, MIN(left, LONGEST_LINE));
        draw(&lines, top, left);
        hg_strings_clear(&lines);
        int key = getch();
        timeout(PERIOD_MS);
        top += (key == KEY_DOWN) - (key == KEY_UP) + ((key == KEY_NPAGE) - (key == KEY_PPAGE)) * (LINES - 2);
        left += ((key == KEY_RIGHT) - (key == KEY_LEFT)) * 8;
        if (key == 'q')
            stopping = 1;
        if (key == ERR && !stopping)
            hg_sample_renew(sample, client, error);
    }
}

int hg_top(struct hg_ctl_client *client, struct hg_error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return hg_refuse(error, "top: this is no terminal; use status");
    struct hg_sample sample = {0};
    if (hg_sample_renew(&sample, client, error) < 0)
        return -1;
    struct sigaction action = {.sa_handler = stop};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (screen) {
        cbreak();
        noecho();
        curs_set(0);
        keypad(stdscr, TRUE);
        start_color();
        use_default_colors();
        init_pair(ALARM_COLOUR, COLOR_RED, -1);
        browse(client, &sample, error);
        endwin();
        delscreen(screen);
    }
    json_decref(sample.ledger);
    return screen ? 0 : hg_fail(error, "top: this kind of terminal is unknown; set TERM, to xterm for one");
}
