#include "split/split.h"

int main(int argc, char *argv[])
{
    struct hg_error error;
    struct hg_config *config = hg_config_load(HG_SPLITTER, argc, argv, &error);
    if (!config)
        return error.status == HG_DONE ? HG_DONE : hg_error_report(&error);
    int result = hg_split(config, &error);
    hg_config_free(config);
    return result ? hg_error_report(&error) : HG_DONE;
}
