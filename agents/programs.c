#include "agents/programs.h"

#include "agents/count/count.h"
#include "agents/ipfixprobe/ipfixprobe.h"
#include "agents/suricata/suricata.h"

const struct hg_reader_program *const hg_reader_programs[] = {
    &hg_count_program,
    &hg_ipfixprobe_program,
    &hg_suricata_program,
    NULL,
};
