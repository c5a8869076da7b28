/*
 * Quotes a user's text in what attach prints, so that it is never run or parsed. Any thread may call these.
 */
#pragma once

#include <stdio.h>

/* Returns text quoted as one word of a POSIX shell. The caller frees the string. */
char *hg_shell_word(const char *text);

/* Writes the string before as it is, and then text as such a word. */
void hg_write_word(FILE *out, const char *before, const char *text);

/* Writes every line of the text as a comment, for a shell or for YAML. */
void hg_write_comment(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
