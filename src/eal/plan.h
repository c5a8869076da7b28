/* Turns the user's EAL flags into the ones that DPDK gets. Touches no device and starts nothing. */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct hg_eal_plan {
    struct hg_strings arguments; /* for rte_eal_init, the program's name first */
    struct hg_strings pci;       /* the only PCI devices that will be probed */
    struct hg_strings vdevs, blocked;
    const char *prefix, *huge_dir; /* huge_dir is NULL for every hugetlbfs mount */
    bool secondary, either;        /* --proc-type secondary, and auto */
    bool lcores_given, no_pci, verbose;
    bool no_huge_files, no_runtime_files;
};

/* Returns 0 or -1, and the plan is to be freed either way. It points into flags. */
int hg_eal_plan(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                struct hg_eal_plan *plan, struct hg_error *error);

void hg_eal_plan_free(struct hg_eal_plan *plan);

/* Whether a word such as "-l" or "--vdev=net_null0" is a flag of the EAL. */
bool hg_is_eal_flag(const char *word);

#define HG_PCI_NAME_SIZE 20

/* Whether text is a PCI address. If it is, name is how DPDK spells it. */
bool hg_pci_name(const char *text, char name[HG_PCI_NAME_SIZE]);
