/*
 * Keeps a target to itself. Whatever path an input names, the program reads the file with that last name in
 * a scratch folder; and no name in a bpf expression is looked up.
 */
#pragma once

#include "fuzz.h"

/* Makes the folder, which goes at exit. */
void fuzz_confine(void);

void fuzz_write(const char *name, struct fuzz_bytes bytes);
void fuzz_write_text(const char *name, const char *text);

/* Returns, in fresh memory, the path of the file in the scratch folder that stands for this one. */
char *fuzz_scratch_path(const char *path);
