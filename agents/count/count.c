#include "agents/count/count.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "secondary/quoting.h"

/* -r NAME, -rNAME, --ring NAME and --ring=NAME, where getopt lets "--ring" be cut short. */
static void find_rings(const struct hg_strings *command, struct hg_strings *rings)
{
    for (size_t i = 1; command->items[i]; i++) {
        const char *word = command->items[i], *name = NULL;
        size_t length = strcspn(word, "=");
        if (strncmp(word, "-r", 2) == 0)
            name = word[2] ? word + 2 : command->items[i + 1];
        else if (length > 2 && strncmp(word, "--ring", length) == 0)
            name = word[length] ? word + length + 1 : command->items[i + 1];
        if (name)
            hg_strings_add(rings, name);
    }
}

static void write_command(FILE *out, const struct hg_reader_environment *environment,
                          const struct hg_sensor_config *const sensors[], unsigned count)
{
    char *command;
    size_t size;
    FILE *line = hg_need(open_memstream(&command, &size));
    hg_write_word(line, "headgate-count --proc-type=secondary --file-prefix=", environment->prefix);
    hg_write_word(line, " --huge-dir=", environment->huge_dir);
    hg_write_word(line, " --no-pci --lcores=", environment->lcores);
    for (unsigned i = 0; i < count; i++)
        hg_write_word(line, i ? " -r " : " -- -r ", sensors[i]->target);
    fclose(line);
    hg_write_comment(out, "Run one reader at a time, as the primary's user. To count frames:\n%s %s",
                     environment->run, command);
    free(command);
}

const struct hg_reader_program hg_count_program = {
    .name = "headgate-count",
    .kind = HG_SENSOR_RING,
    .write_instructions = write_command,
    .find_rings = find_rings,
};
