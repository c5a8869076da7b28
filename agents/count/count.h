/* headgate-count as a reader of ring: sensors. */
#pragma once

#include "secondary/reader_program.h"

extern const struct hg_reader_program hg_count_program;
