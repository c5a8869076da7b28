/* Text files as people save them, a line at a time, and the words of a line. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define HG_MAX_LINE 8192
#define HG_MAX_TEXT_FILE (256u << 20)

/*
 * Gets a line that is not blank, without its comment or outer spaces, and may write to it. ends_file says
 * that not even a newline follows it. Returns 0 or -1.
 */
typedef int hg_line_handler(void *context, char *line, unsigned number, bool ends_file,
                            struct hg_error *error);

/* A comment starts at any of comment_marks outside quotes. Errors gain "PATH:LINE". Returns 0 or -1. */
int hg_read_lines(const char *path, const char *comment_marks, hg_line_handler *handle, void *context,
                  struct hg_error *error);

/* Cuts the next word out of such a line, without its quotes. Returns NULL at the end. */
char *hg_next_word(char **rest);
