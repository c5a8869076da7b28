/* A DPDK secondary process of this primary, known by the socket that it binds before it can touch a ring. */
#pragma once

#include "agents/process.h"

enum hg_habit {
    HG_READS_ANYTHING,
    HG_READS_NOTHING,
    HG_READS_NAMED_RINGS,
    HG_READS_SURICATA_PORTS,
};

struct hg_secondary {
    char *socket; /* its name in the runtime directory */
    pid_t pid;    /* 0 if the socket's name misleads, as from another PID namespace */
    int pidfd;    /* or -1 */
    enum hg_habit habit;
    struct hg_strings rings; /* that its command line names */
    struct hg_address_range mempool_code;
};

/* Lists the sockets of secondaries, dead ones too. Returns -1 if the list may lack one. */
int hg_secondary_list(struct hg_strings *sockets);

void hg_secondary_open(struct hg_secondary *secondary, const char *socket);

/* False only when neither the process nor a child that it forked is left. A stopped process lives. */
bool hg_secondary_lives(const struct hg_secondary *secondary);

/* Also removes the socket, if the process is dead. */
void hg_secondary_close(struct hg_secondary *secondary);

/* What a program with this command line reads. Adds the rings that it names. */
enum hg_habit hg_habit_of(const struct hg_strings *command, struct hg_strings *rings);
