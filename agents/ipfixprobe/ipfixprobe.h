/* Stock ipfixprobe as a secondary process on the rings of ring: sensors. */
#pragma once

#include "secondary/reader_program.h"

extern const struct hg_reader_program hg_ipfixprobe_program;
