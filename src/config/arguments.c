#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/settings.h"
#include "eal/plan.h"

/* What getopt returns for an operand, and for the first row of the table. */
enum { OPERAND = 1, FIRST_ROW = 256 };

struct getopt_tables {
    char letters[64];
    struct option *words;
};

static struct getopt_tables make_getopt_tables(enum hg_program program)
{
    struct getopt_tables getopt_tables = {"-:",
                                          hg_need(calloc(2 * hg_option_count + 1, sizeof(struct option)))};
    struct option *word = getopt_tables.words;
    char *letter = strchr(getopt_tables.letters, '\0');
    for (size_t i = 0; i < hg_option_count; i++) {
        const struct hg_option *option = &hg_options[i];
        if (!(option->scopes & HG_ON_COMMAND_LINE) || !hg_option_serves(option, program))
            continue;
        int argument = option->argument ? required_argument : optional_argument;
        *word++ = (struct option){option->name, argument, NULL, FIRST_ROW + (int)i};
        if (option->alias)
            *word++ = (struct option){option->alias, argument, NULL, FIRST_ROW + (int)i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->argument)
            *letter++ = ':';
    }
    return getopt_tables;
}

static const struct hg_option *option_of(int code)
{
    if (code >= FIRST_ROW)
        return &hg_options[code - FIRST_ROW];
    const struct hg_option *option = hg_options;
    while (option->letter != code)
        option++;
    return option;
}

static int refuse_word(enum hg_program program, const char *word, struct hg_error *error)
{
    const char *name = hg_program_names[program];
    char bare[80];
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(word, "="), word);
    const char *key = bare + strspn(bare, "-");
    const struct hg_option *option = hg_option_find(key, HG_ON_COMMAND_LINE);

    if (option && !hg_option_serves(option, program))
        return hg_refuse(error, "%s is not an option of %s; leave it out", bare, name);
    if (!option && program != HG_SPLITTER && hg_is_eal_flag(word))
        return hg_refuse(
            error, "%s is an EAL flag; put those first and end them with --, as in '%s -l 0,1 -- -i 0 ...'",
            bare, name);
    const char *meant = hg_option_nearest(key, program, HG_ON_COMMAND_LINE);
    if (!meant)
        return hg_refuse(error, "%s is not an option; '%s --help' lists them", bare, name);
    return hg_refuse(error, "%s is not an option; did you mean --%s?", bare, meant);
}

static int take_option(struct hg_settings *settings, const struct hg_option *option, const char *text,
                       struct hg_error *error)
{
    if (option->letter == 'h' || option->letter == 'V') {
        if (option->letter == 'h')
            hg_print_help(settings->program);
        else
            printf("%s %s\n", hg_program_names[settings->program], HG_VERSION);
        *error = (struct hg_error){.status = HG_DONE};
        return -1;
    }
    if (option->letter == 'c' && settings->file)
        return hg_refuse(error, "--config is given twice; give one file");
    if (option->letter == 'c')
        settings->file = text;
    return hg_settings_add(settings, option, text ? text : "on", 0, HG_TOP_LEVEL, error);
}

/* The leading "-" of the letters makes getopt keep to the order of argv, and so leave it as it is. */
static int read_options(struct hg_settings *settings, const struct getopt_tables *getopt_tables, int argc,
                        char *const argv[], struct hg_error *error)
{
    optind = 0;
    for (int at = 1, code;
         (code = getopt_long(argc, argv, getopt_tables->letters, getopt_tables->words, NULL)) != -1;
         at = optind) {
        if (code == '?')
            return refuse_word(settings->program, argv[at], error);
        bool swallowed_option = optind == at + 2 && strncmp(argv[at + 1], "--", 2) == 0;
        if (code == ':' || swallowed_option) {
            const struct hg_option *option = option_of(code == ':' ? optopt : code);
            return hg_refuse(error, "--%s needs a value; write --%s %s", option->name, option->name,
                             option->argument);
        }
        if (code == OPERAND)
            hg_strings_add(&settings->operands, optarg);
        else if (take_option(settings, option_of(code), optarg, error))
            return -1;
    }
    while (optind < argc)
        hg_strings_add(&settings->operands, argv[optind++]);
    return 0;
}

static bool is_own_option(const char *word)
{
    if (word[0] != '-' || word[1] == '\0')
        return false;
    for (size_t i = 0; i < hg_option_count; i++)
        if (hg_options[i].letter == word[1])
            return true;
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    return word[1] == '-' && hg_option_find(name, HG_ON_COMMAND_LINE);
}

int hg_settings_from_arguments(struct hg_settings *settings, int argc, char *const argv[],
                               struct hg_error *error)
{
    int separator = 0;
    for (int i = 1; i < argc && !separator && settings->program != HG_SPLITTER; i++)
        if (strcmp(argv[i], "--") == 0)
            separator = i;
    for (int i = 1; i < separator; i++) {
        if (is_own_option(argv[i]) && !hg_is_eal_flag(argv[i]))
            return hg_refuse_as_eal_flag(argv[i], error);
        hg_strings_add(&settings->eal, argv[i]);
    }

    struct getopt_tables getopt_tables = make_getopt_tables(settings->program);
    int result = read_options(settings, &getopt_tables, argc - separator, argv + separator, error);
    free(getopt_tables.words);
    return result;
}
