#include "fixture.h"

#include <err.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char scratch[] = "/tmp/headgate-rules-XXXXXX";

int enter_scratch(void **state)
{
    (void)state;
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int leave_scratch(void **state)
{
    (void)state;
    return nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void write_bytes(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "w");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file))
        err(1, "%s", path);
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

struct hg_rules *read_file(const char *path, struct hg_error *error)
{
    struct hg_home home = {0};
    hg_home_add(&home, &(struct hg_prefix){HG_IPV4, 8, {10}});
    hg_home_add(&home, &(struct hg_prefix){HG_IPV6, 7, {0xfc}});
    char *files[] = {(char *)path};
    return hg_rules_read(&(struct hg_rule_sources){.files = files, .file_count = 1, .home = &home}, error);
}

struct hg_rules *read_text(const char *text, struct hg_error *error)
{
    write_text("rules", text);
    return read_file("rules", error);
}
