/* Stock Suricata as a secondary process on the port of a suricata: sensor. */
#pragma once

#include <stdint.h>

#include "agents/setting.h"
#include "config/config.h"

/* What a Suricata, living or dead, has done to its port. It stops the port before it frees the pool. */
struct hg_suricata_traces {
    bool pool;       /* it makes one before it reads its first frame, and a second Suricata cannot */
    uintptr_t maker; /* an address in the mempool code of the pool's maker; 0 while the pool is being made */
};

struct hg_suricata_traces hg_suricata_inspect(const struct hg_sensor_config *sensor);

/* Makes the port fit for a successor. Its last user must have exited. */
void hg_suricata_clear(const struct hg_sensor_config *sensor);

/* Writes a file for Suricata's --include. */
void hg_suricata_write_overlay(FILE *out, const struct hg_reader_setting *setting,
                               const struct hg_sensor_config *sensor);
