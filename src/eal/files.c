#include "eal/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* What is to be removed at exit, and by which process: a forked child must leave it alone. */
static struct {
    char *prefix, *huge_dir;
    pid_t pid;
} owned;

/* DPDK tells its runtime directory only once it has started. */
static char *runtime_file(const char *prefix, const char *name)
{
    const char *base = getenv("RUNTIME_DIRECTORY");
    if (!base)
        base = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
    return hg_format("%s/dpdk/%s/%s", base ? base : "/tmp", prefix, name);
}

static void list_folder(const char *folder, const char *stem, struct hg_strings *files)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncmp(entry->d_name, stem, strlen(stem)) == 0)
            hg_strings_take(files, hg_format("%s/%s", folder, entry->d_name));
    closedir(listing);
}

static void list_hugepage_files(const char *prefix, const char *huge_dir, struct hg_strings *files)
{
    char *stem = hg_format("%smap_", prefix);
    FILE *mounts = huge_dir ? NULL : setmntent("/proc/mounts", "re");
    if (huge_dir)
        list_folder(huge_dir, stem, files);
    if (mounts) {
        for (const struct mntent *mount; (mount = getmntent(mounts));)
            if (strcmp(mount->mnt_type, "hugetlbfs") == 0)
                list_folder(mount->mnt_dir, stem, files);
        endmntent(mounts);
    }
    free(stem);
}

/* A primary holds a record lock on its configuration for as long as it lives. */
static bool find_primary(const char *config, pid_t *pid)
{
    struct flock lock = {.l_type = F_WRLCK};
    int file = open(config, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool locked = fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(file);
    *pid = lock.l_pid;
    return locked;
}

/* Every process that has a shared file mapped holds a shared lock on it. */
static bool in_use(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool locked = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(file);
    return locked;
}

static int check_leftovers(const struct hg_eal_plan *plan, struct hg_error *error)
{
    struct hg_strings files = {0};
    if (!plan->no_runtime_files)
        hg_strings_take(&files, runtime_file(plan->prefix, "fbarray_memzone"));
    if (!plan->no_huge_files)
        list_hugepage_files(plan->prefix, plan->huge_dir, &files);
    int result = 0;
    for (size_t i = 0; i < files.count && !result; i++)
        if (in_use(files.items[i]))
            result =
                hg_fail(error,
                        "--file-prefix %s is still in use, by a sensor (a secondary process) of an earlier "
                        "run or by a primary with another runtime directory; stop the process that has "
                        "%s open, or choose another --file-prefix",
                        plan->prefix, files.items[i]);
    hg_strings_clear(&files);
    return result;
}

int hg_eal_check_neighbours(const struct hg_eal_plan *plan, struct hg_error *error)
{
    pid_t pid = 0;
    char *config = runtime_file(plan->prefix, "config");
    bool running = !plan->no_runtime_files && find_primary(config, &pid);
    int result = 0;
    if (plan->secondary && !running)
        result =
            hg_fail(error,
                    "no primary process with --file-prefix %s holds %s; start headgate or headgate-agent "
                    "first, and use its user, --file-prefix and RUNTIME_DIRECTORY",
                    plan->prefix, config);
    else if (!running)
        result = check_leftovers(plan, error);
    else if (!plan->secondary && !plan->either)
        result = hg_fail(error,
                         "another primary process (pid %d) is running with --file-prefix %s; stop it, or "
                         "choose another --file-prefix",
                         (int)pid, plan->prefix);
    free(config);
    return result;
}

static void remove_hugepages(void)
{
    struct hg_strings files = {0};
    if (getpid() == owned.pid)
        list_hugepage_files(owned.prefix, owned.huge_dir, &files);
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
