/* Stock Suricata as a secondary process on the port of a suricata: sensor. */
#pragma once

#include "secondary/reader_program.h"

extern const struct hg_reader_program hg_suricata_program;
