/* Every program that headgate knows as a reader of its rings. A main hands the list to control. */
#pragma once

#include "secondary/reader_program.h"

/* Ends in NULL. headgatectl attach prints their instructions in this order. */
extern const struct hg_reader_program *const hg_reader_programs[];
