/* Gives a target every file in the folders named, so that any compiler can run the kept inputs. */
#include <err.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "fuzz.h"

static void replay(const char *path)
{
    static uint8_t bytes[1 << 20];
    FILE *file = fopen(path, "re");
    if (!file)
        err(1, "%s", path);
    struct fuzz_bytes input = {bytes, fread(bytes, 1, sizeof bytes, file)};
    fclose(file);
    warnx("%s", path);
    uint8_t *copy = fuzz_copy(input);
    LLVMFuzzerTestOneInput(copy, input.size);
    free(copy);
}

int main(int argc, char *argv[])
{
    glob_t found = {0};
    for (int i = 1; i < argc; i++) {
        char *pattern = hg_format("%s/*", argv[i]);
        if (glob(pattern, i > 1 ? GLOB_APPEND : 0, NULL, &found))
            errx(1, "%s is missing or empty; name folders that hold inputs", argv[i]);
        free(pattern);
    }
    if (!found.gl_pathc)
        errx(1, "there are no inputs; name folders that hold some");
    for (size_t i = 0; i < found.gl_pathc; i++)
        replay(found.gl_pathv[i]);
    globfree(&found);
    return 0;
}
