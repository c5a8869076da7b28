/*
 * A DPDK secondary process of this primary. It is found by the socket that its EAL binds in the runtime
 * directory before it can touch a ring. Reading /proc can block, so the control thread calls none of these.
 */
#pragma once

#include "secondary/process.h"
#include "secondary/reader_program.h"

/* What a process reads, as far as its command line tells. */
enum hg_reads {
    HG_READS_ANYTHING, /* a program that is not known */
    HG_READS_NOTHING,  /* DPDK's own tools */
    HG_READS_NAMED_RINGS,
    /* The ports of suricata: sensors. Which ones is known only once it has created their mempools. */
    HG_READS_PORTS,
};

struct hg_secondary {
    char *socket; /* its name in the runtime directory */
    /* 0 if the pid in the socket's name is not its owner's, as happens across PID namespaces. */
    pid_t pid;
    int pidfd; /* or -1 */
    enum hg_reads reads;
    struct hg_strings rings; /* that its command line names */
    struct hg_address_range mempool_code;
};

/* Fills in what can be learnt about the owner of this socket. programs ends in NULL. */
void hg_secondary_open(struct hg_secondary *secondary, const char *socket,
                       const struct hg_reader_program *const programs[]);

/* Returns false only when neither the process nor a forked child is left. A stopped process is alive. */
bool hg_secondary_lives(const struct hg_secondary *secondary);

/* Frees what hg_secondary_open made. If the process is dead, it also removes its socket. */
void hg_secondary_close(struct hg_secondary *secondary);

/* What a process with this command line reads. Adds the rings that it names to rings. */
enum hg_reads hg_reads_of(const struct hg_strings *command, const struct hg_reader_program *const programs[],
                          struct hg_strings *rings);
