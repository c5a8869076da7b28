/* A DPDK secondary process of this primary, known by the socket that it binds before it can touch a ring. */
#pragma once

#include "secondary/process.h"
#include "secondary/reader_program.h"

/* What a process reads, as far as its command line tells. */
enum hg_reads {
    HG_READS_ANYTHING, /* a program that is not known */
    HG_READS_NOTHING,  /* DPDK's own tools */
    HG_READS_NAMED_RINGS,
    HG_READS_PORTS, /* those of suricata: sensors; which ones shows only once it has taken them */
};

struct hg_secondary {
    char *socket; /* its name in the runtime directory */
    pid_t pid;    /* 0 if the socket's name misleads, as from another PID namespace */
    int pidfd;    /* or -1 */
    enum hg_reads reads;
    struct hg_strings rings; /* that its command line names */
    struct hg_address_range mempool_code;
};

/* Lists the sockets of secondaries, dead ones too. Returns -1 if the list may lack one. */
int hg_secondary_list(struct hg_strings *sockets);

/* Fills in what can be learnt about the owner of this socket. programs ends in NULL. */
void hg_secondary_open(struct hg_secondary *secondary, const char *socket,
                       const struct hg_reader_program *const programs[]);

/* False only when neither the process nor a child that it forked is left. A stopped process lives. */
bool hg_secondary_lives(const struct hg_secondary *secondary);

/* Also removes the socket, if the process is dead. */
void hg_secondary_close(struct hg_secondary *secondary);

/* What a process with this command line reads. Adds the rings that it names to rings. */
enum hg_reads hg_reads_of(const struct hg_strings *command, const struct hg_reader_program *const programs[],
                          struct hg_strings *rings);
