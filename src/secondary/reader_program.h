/*
 * What headgate knows about one program that reads its rings as a DPDK secondary process. Each has a folder
 * in agents/. A program that is not known is assumed to read any ring.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/list.h"
#include "secondary/process.h"
#include "secondary/reader_environment.h"
#include "sensor/sensor_config.h"

/* The mempool that a program creates when it takes a sensor's port. It outlives a killed program. */
struct hg_port_pool {
    bool exists;
    /*
     * An address in the creator's copy of librte_mempool, or 0 while the pool is being created. Processes map
     * that library at different addresses, unless randomisation is off, so this tells which made the pool.
     */
    uintptr_t creator_address;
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

    /*
     * Required with find_port_pool. Whether one of a process's threads is named after the sensor's port, or
     * after one with a like name. It is HG_UNKNOWN until the process has taken all the ports that it ever
     * will.
     */
    enum hg_certainty (*threads_name_port)(const struct hg_strings *threads,
                                           const struct hg_sensor_config *sensor);

    /* Required with find_port_pool. Cleans up the port after its last user has exited, for the next one. */
    void (*reset_port)(const struct hg_sensor_config *sensor);
};
