/* ipfixprobe's command line, read and written. */
#pragma once

#include "agents/setting.h"
#include "base/list.h"

/* Adds the ring of each dpdk-ring input. */
void hg_ipfixprobe_rings(const struct hg_strings *command, struct hg_strings *rings);

void hg_ipfixprobe_write_command(FILE *out, const struct hg_reader_setting *setting,
                                 const struct hg_strings *rings);
