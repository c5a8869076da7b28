#include "ctl/run_suricata.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

#define USUAL_CONFIGURATION "/etc/suricata/suricata.yaml"

/* Returns the option's value if the first of the words is that option, or else NULL. */
static const char *value_of(char *const words[], const char *option, const char *joined)
{
    if (strcmp(words[0], option) == 0)
        return words[1];
    return strncmp(words[0], joined, strlen(joined)) == 0 ? words[0] + strlen(joined) : NULL;
}

int hg_check_suricata_includes(char *const command[], struct hg_error *error)
{
    if (strcmp(basename(command[0]), "suricata") != 0)
        return 0;
    const char *configuration = USUAL_CONFIGURATION;
    for (char *const *word = command + 1; *word; word++) {
        const char *given = value_of(word, "-c", "-c");
        configuration = given ? given : configuration;
    }
    int result = 0;
    for (char *const *word = command + 1; *word && !result; word++) {
        const char *included = value_of(word, "--include", "--include=");
        /* Suricata looks for a relative path beside its configuration. */
        char *path = included ? hg_path_beside(configuration, included) : NULL;
        if (path && access(path, R_OK) != 0)
            result = hg_refuse(error,
                               "--include %.500s: %s; save what 'headgatectl attach' prints, and give that "
                               "file's full path",
                               path, strerror(errno));
        free(path);
    }
    return result;
}
