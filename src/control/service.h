/* The life of a daemon or an agent, from its command line to its exit status. */
#pragma once

#include "config/config.h"

int hg_service_main(enum hg_program program, int argc, char *argv[]);
