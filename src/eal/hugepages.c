#include "eal/hugepages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

/* These name the files to remove at exit. The pid keeps a forked child from removing them. */
static struct {
    char *prefix, *huge_dir;
    pid_t pid;
} owned;

static void list_folders(const char *huge_dir, struct hg_strings *folders)
{
    if (huge_dir) {
        hg_strings_add(folders, huge_dir);
        return;
    }
    FILE *mounts = setmntent("/proc/mounts", "re");
    if (!mounts)
        return;
    for (const struct mntent *mount; (mount = getmntent(mounts));)
        if (strcmp(mount->mnt_type, "hugetlbfs") == 0)
            hg_strings_add(folders, mount->mnt_dir);
    endmntent(mounts);
}

/* DPDK names its files PREFIXmap_N. A NULL prefix stands for any. */
static void list_files(const char *folder, const char *prefix, struct hg_strings *files)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    char *stem = hg_format("%smap_", prefix ? prefix : "");
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *found = strstr(entry->d_name, stem);
        if (prefix ? found == entry->d_name : found != NULL)
            hg_strings_take(files, hg_format("%s/%s", folder, entry->d_name));
    }
    free(stem);
    closedir(listing);
}

void hg_eal_list_hugepage_files(const char *prefix, const char *huge_dir, struct hg_strings *files)
{
    struct hg_strings folders = {0};
    list_folders(huge_dir, &folders);
    for (size_t i = 0; i < folders.count; i++)
        list_files(folders.items[i], prefix, files);
    hg_strings_clear(&folders);
}

/* DPDK deletes the files of dead processes as it starts, so their pages may yet come free. */
static bool holds_dpdk_files(const char *folder)
{
    struct hg_strings files = {0};
    list_files(folder, NULL, &files);
    bool any = files.count > 0;
    hg_strings_clear(&files);
    return any;
}

/*
 * Reserves pages in a hugetlbfs folder, as DPDK is about to, and gives them back. With leftovers_will_do, too
 * few free pages are no error if the folder holds files that DPDK may yet delete.
 */
static int try_folder(const char *folder, size_t size, bool leftovers_will_do, struct hg_error *error)
{
    char *path = hg_format("%s/headgate-XXXXXX", folder);
    int file = mkostemp(path, O_CLOEXEC), cause = errno;
    if (file >= 0)
        unlink(path);
    free(path);
    if (file < 0)
        return hg_fail(error,
                       "this user may not use the hugepages in %s (%s); run as root, or give the user a "
                       "hugetlbfs directory (--huge-dir) and a RUNTIME_DIRECTORY",
                       folder, strerror(cause));
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (pages != MAP_FAILED)
        munmap(pages, size);
    else if (!leftovers_will_do || !holds_dpdk_files(folder))
        return hg_fail(error, "there are too few free hugepages in %s; " HG_RESERVE_HUGEPAGES, folder);
    return 0;
}

static int try_folders(const struct hg_eal_plan *plan, size_t bytes, bool leftovers_will_do,
                       struct hg_error *error)
{
    struct hg_strings folders = {0};
    list_folders(plan->huge_dir, &folders);
    int result = hg_fail(error, "no hugepages are both free and mounted; " HG_RESERVE_HUGEPAGES);
    for (size_t i = 0; i < folders.count && result; i++) {
        struct statfs mount;
        if (statfs(folders.items[i], &mount) == 0 && mount.f_type == HUGETLBFS_MAGIC)
            result =
                try_folder(folders.items[i], roundup(bytes, (size_t)mount.f_bsize), leftovers_will_do, error);
    }
    hg_strings_clear(&folders);
    return result;
}

int hg_eal_check_hugepages(const struct hg_eal_plan *plan, struct hg_error *error)
{
    return plan->no_huge_files ? 0 : try_folders(plan, 1, true, error);
}

bool hg_eal_has_hugepages(const struct hg_eal_plan *plan, size_t bytes)
{
    struct hg_error unused;
    return try_folders(plan, bytes, false, &unused) == 0;
}

static void remove_hugepages(void)
{
    struct hg_strings files = {0};
    if (getpid() == owned.pid)
        hg_eal_list_hugepage_files(owned.prefix, owned.huge_dir, &files);
    for (size_t i = 0; i < files.count; i++)
        unlink(files.items[i]);
    hg_strings_clear(&files);
}

void hg_eal_remove_hugepages_at_exit(const struct hg_eal_plan *plan)
{
    if (plan->no_huge_files)
        return;
    owned.prefix = hg_need(strdup(plan->prefix));
    owned.huge_dir = plan->huge_dir ? hg_need(strdup(plan->huge_dir)) : NULL;
    owned.pid = getpid();
    atexit(remove_hugepages);
}
