/*
 * What headgate knows about one program that reads its rings as a DPDK secondary process. Each has a folder
 * in agents/. A program that is not known is assumed to read any ring.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/list.h"
#include "secondary/reader_environment.h"
#include "sensor/sensor_config.h"

/* The mempool that a program makes when it takes a sensor's port. It stays behind if the program is killed.
 */
struct hg_port_pool {
    bool exists;
    uintptr_t
        creator; /* an address in the creator's copy of librte_mempool; 0 while the pool is being made */
};

struct hg_reader_program {
    const char *name;         /* of its executable */
    enum hg_sensor_kind kind; /* of the sensors that it reads */

    /* Writes how to run it on these sensors, which are of one family, for headgatectl attach. */
    void (*write_instructions)(FILE *out, const struct hg_reader_environment *environment,
                               const struct hg_sensor_config *const sensors[], unsigned count);

    /* For a program whose command line names its rings: adds their names to rings. Else NULL. */
    void (*find_rings)(const struct hg_strings *command, struct hg_strings *rings);

    /* For a program that reads a whole port: looks for its pool. Else NULL. */
    struct hg_port_pool (*find_port_pool)(const struct hg_sensor_config *sensor);

    /* With find_port_pool: makes the port fit for a successor, once its last user has exited. */
    void (*reset_port)(const struct hg_sensor_config *sensor);
};
