/* The table behind the command line, the YAML keys, the help and the reload check. */
#pragma once

#include "config/config.h"

#define HG_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

struct hg_option;

/* A kind of value. */
struct hg_value_type {
    int (*read)(const struct hg_option *option, const char *text, void *field, struct hg_error *error);
    bool (*same)(const void *a, const void *b); /* NULL to compare the field's bytes */
    bool list;                                  /* repeatable */
    bool path;                                  /* in a file, relative to that file */
};

/* Where an option may stand. */
enum hg_scope { HG_ON_COMMAND_LINE = 1, HG_IN_FILE = 2, HG_IN_GROUP = 4 };

struct hg_option {
    const char *name, *argument, *help; /* argument is NULL for a switch */
    const char *alias;                  /* the singular or the plural */
    const char *preset;                 /* the default, as a user would write it */
    const char *const *choices;
    const struct hg_value_type *type;
    uint64_t least, most; /* the range; for choices, most is their number */
    size_t offset, size;  /* of the field: in hg_group_config if HG_IN_GROUP, else in hg_config */
    unsigned programs;    /* a bit for each hg_program */
    unsigned scopes;
    char letter;
    bool may_be_off, reloads;
};

extern const struct hg_option hg_options[];
extern const size_t hg_option_count;
extern const char *const hg_program_names[];

static inline bool hg_option_serves(const struct hg_option *option, enum hg_program program)
{
    return option->programs >> program & 1;
}

/* Returns the struct that holds the option's field. */
static inline void *hg_option_base(const struct hg_option *option, struct hg_config *config,
                                   struct hg_group_config *group)
{
    return option->scopes & HG_IN_GROUP ? (void *)group : (void *)config;
}

/* By name or alias, for any program; NULL if there is none. */
const struct hg_option *hg_option_find(const char *name, enum hg_scope scope);

/* Whether the option's field differs between two structs of the kind that hg_option_base returns. */
bool hg_option_differs(const struct hg_option *option, const void *base, const void *other_base);

/* The name that a misspelt word most likely meant, or NULL if none is near. */
const char *hg_option_nearest(const char *word, enum hg_program program, enum hg_scope scope);

/* Prints the program's --help to standard output. */
void hg_print_help(enum hg_program program);
