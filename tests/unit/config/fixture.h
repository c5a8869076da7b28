/* Loads configurations inside a scratch folder, and spells them out for comparison. */
#pragma once

#include "config/options.h"
#include "unit.h"
#include "words.h"

/* A command line, the text of etc/h.yaml (NULL for no --config), and words that the outcome must hold. */
struct row {
    enum hg_program program;
    const char *arguments, *file, *expected;
};

int enter_scratch(void **state);
int leave_scratch(void **state);

struct hg_config *load(const struct row *row, struct hg_error *error);
void assert_holds(const char *text, const char *words);

/* The outcome is the configuration as describe() in fixture.c has it. */
void assert_accepted(const struct row *rows, size_t count);

/* The outcome is a message of one line, with status 2. */
void assert_refused(const struct row *rows, size_t count);
