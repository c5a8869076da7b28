/* Paths, folders, and the one-line files of /proc and /sys. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In fresh memory: path as seen from the folder of file, which may be NULL. */
char *hg_path_beside(const char *file, const char *path);

/* In fresh memory: path as seen from the root folder. The file need not exist. */
char *hg_absolute_path(const char *path);

/* Makes the folders that lead up to the last slash of path. Returns 0, or -1 with errno set. */
int hg_make_parents(const char *path, mode_t mode);

/* Reads a file's first line, without its newline. If it cannot, it leaves line empty and returns false. */
bool hg_read_first_line(const char *path, char *line, int size);
