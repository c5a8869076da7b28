/* The life of a daemon or an agent, from its command line to its exit status. */
#pragma once

#include "config/config.h"
#include "secondary/reader_program.h"

/*
 * Runs the program on the main thread, which becomes the control thread, and returns its exit status.
 * reader_programs lists the known readers of its rings, and ends in NULL.
 */
int hg_service_main(enum hg_program program, const struct hg_reader_program *const reader_programs[],
                    int argc, char *argv[]);
