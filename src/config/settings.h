/* What the user wrote and where, before any value is read. The functions return 0 or -1. */
#pragma once

#include "config/options.h"

#define HG_TOP_LEVEL (-1)
#define HG_DEFAULT_GROUP "default"

struct hg_setting {
    const struct hg_option *option;
    char *text;
    unsigned line; /* 0 on the command line */
    int group;     /* an index into group_names, or HG_TOP_LEVEL */
};

struct hg_settings {
    enum hg_program program;
    const char *file; /* NULL without --config */
    struct hg_setting *items;
    size_t count;
    struct hg_strings eal, operands; /* of the command line */
    struct hg_strings group_names;
    unsigned group_lines[HG_MAX_GROUPS];
};

/* A status of HG_DONE means that the help or the version was printed. */
int hg_settings_from_arguments(struct hg_settings *settings, int argc, char *const argv[],
                               struct hg_error *error);

/* Reads settings->file, after the command line. */
int hg_settings_from_file(struct hg_settings *settings, struct hg_error *error);

/* Keeps a copy of the text, unless the command line has already overruled it. */
int hg_settings_add(struct hg_settings *settings, const struct hg_option *option, const char *text,
                    unsigned line, int group, struct hg_error *error);

/* The first setting of an option in a group or at the top level, or NULL. */
const struct hg_setting *hg_settings_find(const struct hg_settings *settings, const char *name, int group);

/* Reads the values of one group or of the top level, but for the sensors. */
int hg_settings_apply(const struct hg_settings *settings, int origin, struct hg_config *config,
                      struct hg_group_config *group, struct hg_error *error);

/* Puts "FILE:LINE: KEY" or "--OPTION" before the error, and returns -1. */
int hg_setting_locate_error(const struct hg_settings *settings, const struct hg_setting *setting,
                            struct hg_error *error);

/* Frees what the settings hold, but not the struct itself. */
void hg_settings_free(struct hg_settings *settings);
