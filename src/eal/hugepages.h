/* The hugetlbfs mounts, and the files in them that back a primary process's memory. */
#pragma once

#include "eal/plan.h"

#define HG_RESERVE_HUGEPAGES                                                                                 \
    "reserve and mount some with 'headgate-host apply' or 'dpdk-hugepages.py --setup 2G', or do without "    \
    "ring and suricata sensors, PCI ports and EAL flags about memory, which alone need them"

/* Returns -1 if a primary process with this plan could not map a single hugepage, or else 0. */
int hg_eal_check_hugepages(const struct hg_eal_plan *plan, struct hg_error *error);

/* Returns whether a primary process with this plan could map this much of hugepages. */
bool hg_eal_has_hugepages(const struct hg_eal_plan *plan, size_t bytes);

/* Appends the path of each hugepage file of a --file-prefix. If huge_dir is NULL, every mount is searched. */
void hg_eal_list_hugepage_files(const char *prefix, const char *huge_dir, struct hg_strings *files);

/* Has this primary's hugepage files removed when it exits, which DPDK does not do. */
void hg_eal_remove_hugepages_at_exit(const struct hg_eal_plan *plan);
