#include "agents/ipfixprobe.h"

#include <stdlib.h>
#include <string.h>

#include "agents/quoting.h"

/* It cuts an input's options at semicolons and the EAL's flags at blanks, and knows no quoting. */
#define SEPARATORS "; \t\n\v\f\r"

void hg_ipfixprobe_rings(const struct hg_strings *command, struct hg_strings *rings)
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

void hg_ipfixprobe_write_command(FILE *out, const struct hg_reader_setting *setting,
                                 const struct hg_strings *rings)
{
    if (strpbrk(setting->prefix, SEPARATORS)) {
        hg_write_comment(out, "ipfixprobe cannot take a --file-prefix with a blank or a semicolon; restart "
                              "the primary with another.");
        return;
    }
    /* A secondary also finds the folder in the primary's runtime files. */
    bool with_folder = !strpbrk(setting->huge_dir, SEPARATORS);
    char *eal =
        hg_format(";e=--proc-type=secondary --file-prefix=%s%s%s --no-pci --lcores=%s", setting->prefix,
                  with_folder ? " --huge-dir=" : "", with_folder ? setting->huge_dir : "", setting->lcores);
    hg_write_comment(out,
                     "To export flows, add your -o and -p options. ipfixprobe always keys flows by VLAN "
                     "id: if a\nconnection's directions differ in their tags, give its group strip-vlan.");
    fprintf(out, "%s ipfixprobe", setting->run);
    for (size_t i = 0; i < rings->count; i++) {
        /* The first input starts the EAL for all. */
        char *input = hg_format("dpdk-ring;r=%s%s", rings->items[i], i ? "" : eal);
        hg_write_word(out, " -i ", input);
        free(input);
    }
    fputc('\n', out);
    free(eal);
}
