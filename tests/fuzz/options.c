/* Options. Input: a command line, one word a line, whose first letter picks the program; the file "yaml". */
#include <string.h>

#include "confine.h"
#include "control/policy_builder.h"

void fuzz_set_up(void)
{
    fuzz_write_text("rules", "drop port 873\n");
}

static void check_sensors(const struct hg_config *config)
{
    for (unsigned i = 0; i < config->sensor_count; i++) {
        const struct hg_sensor_config *sensor = &config->sensors[i];
        fuzz_check(sensor->group < config->group_count && sensor->family_index < sensor->family_size);
        fuzz_check(sensor->weight >= 1 && sensor->weight <= HG_MAX_WEIGHT);
        fuzz_check_message(sensor->name);
        fuzz_check_message(sensor->identity);
        for (unsigned other = 0; other < i; other++)
            fuzz_check(strcmp(sensor->name, config->sensors[other].name) != 0 &&
                       strcmp(sensor->identity, config->sensors[other].identity) != 0);
    }
}

static void check(const struct hg_config *config, struct hg_config *again)
{
    struct hg_error error;
    fuzz_check(again && hg_config_check_reload(config, again, &error) == 0);
    fuzz_check(config->group_count >= 1 && config->group_count <= HG_MAX_GROUPS);
    fuzz_check(config->sensor_count <= HG_MAX_SENSORS && config->inputs.count <= HG_MAX_INPUTS);
    fuzz_check(config->flows <= HG_MAX_FLOWS);
    check_sensors(config);
    struct hg_policy *policy = hg_policy_read(config, HG_LINK_ETHERNET, &error);
    if (!policy)
        fuzz_check_message(error.text);
    hg_policy_free(policy);
}

void fuzz_run(struct fuzz_bytes input)
{
    struct fuzz_bytes line = fuzz_part(&input);
    struct hg_strings words = {0};
    do {
        struct fuzz_bytes word = fuzz_until(&line, "\n");
        hg_strings_take(&words, hg_need(strndup((const char *)word.data, word.size)));
    } while (line.size);
    fuzz_write("yaml", input);

    char letter = words.items[0][0];
    enum hg_program program = letter == 'a' ? HG_AGENT : letter == 's' ? HG_SPLITTER : HG_DAEMON;
    struct hg_error error;
    struct hg_config *config = hg_config_load(program, (int)words.count, words.items, &error);
    if (config) {
        struct hg_config *again = hg_config_load(program, (int)words.count, words.items, &error);
        check(config, again);
        hg_config_free(again);
    } else if (error.status != HG_DONE) {
        fuzz_check(error.status == HG_BAD_USAGE);
        fuzz_check_message(error.text);
    }
    hg_config_free(config);
    hg_strings_clear(&words);
}
