/* Turns the user's EAL flags into the ones that DPDK gets. Touches no device and starts nothing. */
#pragma once

#include <headgate/limits.h>

#include "base/error.h"
#include "base/list.h"
#include "eal/interfaces.h"

struct hg_eal_plan {
    struct hg_strings arguments; /* for rte_eal_init, the program's name first */
    struct hg_strings pci;       /* the only PCI devices that will be probed */
    struct hg_strings vdevs, blocked;
    struct hg_strings unknown;                        /* flags that only DPDK can judge, with their values */
    const char *prefix, *huge_dir;                    /* huge_dir is NULL for every hugetlbfs mount */
    const char *lcore_list, *lcore_mask, *main_lcore; /* -l or --lcores, -c and --main-lcore, or NULL */
    bool secondary, auto_proc_type;                   /* the value of --proc-type */
    bool no_pci, verbose;
    bool no_huge_files, no_runtime_files;
    bool chooses_memory;      /* a flag says which memory to take, or how much */
    unsigned interface_count; /* of the vdevs, which stand there under their placeholders' names */
    struct hg_interface_spec interfaces[HG_MAX_PORTS];
};

/*
 * Fills in the plan from the user's flags and the names of the ports in use. Returns 0 or -1, and the caller
 * frees the plan either way. The plan points into flags, which must outlive it.
 */
int hg_eal_plan(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                struct hg_eal_plan *plan, struct hg_error *error);

/* Changes the plan to a heap of this size in ordinary memory. */
void hg_eal_plan_without_hugepages(struct hg_eal_plan *plan, size_t heap_bytes);

/* Frees what the plan owns. */
void hg_eal_plan_free(struct hg_eal_plan *plan);

/* Returns whether a word such as "-l" or "--vdev=net_null0" is known to be an EAL flag. DPDK may have more.
 */
bool hg_is_eal_flag(const char *word);

/* Reports that a word does not belong among the EAL flags, and returns -1. */
int hg_refuse_as_eal_flag(const char *word, struct hg_error *error);

#define HG_PCI_NAME_SIZE 20

/* Returns whether text is a PCI address. If it is, name receives it as DPDK spells it. */
bool hg_pci_name(const char *text, char name[HG_PCI_NAME_SIZE]);
