/* The life of a daemon or an agent, from its command line to its exit status. */
#pragma once

#include "config/config.h"
#include "secondary/reader_program.h"

/* reader_programs, which ends in NULL, are the programs that it knows as readers of its rings. */
int hg_service_main(enum hg_program program, const struct hg_reader_program *const reader_programs[],
                    int argc, char *argv[]);
