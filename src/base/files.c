#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/list.h"

char *hg_path_beside(const char *file, const char *path)
{
    const char *slash = file && *path && *path != '/' ? strrchr(file, '/') : NULL;
    return hg_format("%.*s%s", slash ? (int)(slash + 1 - file) : 0, slash ? file : "", path);
}

char *hg_absolute_path(const char *path)
{
    char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = hg_format("%s%s%s", folder ? folder : "", folder ? "/" : "", path);
    free(folder);
    return absolute;
}

int hg_make_parents(const char *path, mode_t mode)
{
    char *copy = hg_need(strdup(path));
    int result = 0;
    for (char *slash = strchr(copy, '/'); slash && !result; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        result = *copy && mkdir(copy, mode) < 0 && errno != EEXIST ? -1 : 0;
        *slash = '/';
    }
    free(copy);
    return result;
}

bool hg_read_first_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    bool has_line = file && fgets(line, size, file);
    if (file)
        (void)fclose(file);
    line[has_line ? strcspn(line, "\n") : 0] = '\0';
    return has_line;
}
