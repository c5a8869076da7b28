#include "agents/ipfixprobe/ipfixprobe.h"

#include <stdlib.h>
#include <string.h>

#include "secondary/quoting.h"

/* ipfixprobe splits an input's options at semicolons and the EAL's flags at blanks, and has no quoting. */
#define SEPARATORS "; \t\n\v\f\r"

/* Each dpdk-ring input names one ring, as r=NAME or ring=NAME. */
static void find_rings(const struct hg_strings *command, struct hg_strings *rings)
{
    for (size_t i = 1; i < command->count; i++) {
        const char *input = strstr(command->items[i], "dpdk-ring;");
        char *options = hg_format("%s", input ? input : ""), *rest = options;
        while (rest) {
            char *value = strsep(&rest, ";"), *key = strsep(&value, "=");
            if (strcmp(key, "r") != 0 && strcmp(key, "ring") != 0)
                continue;
            if (value || (value = strsep(&rest, ";")))
                hg_strings_add(rings, value);
        }
        free(options);
    }
}

static void write_command(FILE *out, const struct hg_reader_environment *environment,
                          const struct hg_sensor_config *const sensors[], unsigned count)
{
    if (strpbrk(environment->prefix, SEPARATORS)) {
        hg_write_comment(out, "ipfixprobe cannot take a --file-prefix with a blank or a semicolon; restart "
                              "the primary with another.");
        return;
    }
    /* A secondary also finds the folder in the primary's runtime files. */
    bool with_folder = !strpbrk(environment->huge_dir, SEPARATORS);
    char *eal = hg_format(";e=--proc-type=secondary --file-prefix=%s%s%s --no-pci --lcores=%s",
                          environment->prefix, with_folder ? " --huge-dir=" : "",
                          with_folder ? environment->huge_dir : "", environment->lcores);
    hg_write_comment(out,
                     "To export flows, add your -o and -p options. ipfixprobe always keys flows by VLAN "
                     "id: if a\nconnection's directions differ in their tags, give its group strip-vlan.");
    fprintf(out, "%s ipfixprobe", environment->run);
    for (unsigned i = 0; i < count; i++) {
        /* The first input starts the EAL for all. */
        char *input = hg_format("dpdk-ring;r=%s%s", sensors[i]->target, i ? "" : eal);
        hg_write_word(out, " -i ", input);
        free(input);
    }
    fputc('\n', out);
    free(eal);
}

const struct hg_reader_program hg_ipfixprobe_program = {
    .name = "ipfixprobe",
    .kind = HG_SENSOR_RING,
    .write_instructions = write_command,
    .find_rings = find_rings,
};
