#include "eal/prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "eal/hugepages.h"
#include "eal/leftovers.h"

/* Readers of a dead primary get this long to end and free its hugepages, which the next one may need. */
enum { OLD_READER_POLLS = 100, OLD_READER_POLL_US = 20000 };

/* DPDK tells its runtime directory only once it has started. */
static char *runtime_file(const char *prefix, const char *name)
{
    const char *base = getenv("RUNTIME_DIRECTORY");
    if (!base)
        base = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
    return hg_format("%s/dpdk/%s/%s", base ? base : "/tmp", prefix, name);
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

static bool has_only_old_readers(const struct hg_eal_plan *plan)
{
    char *config = runtime_file(plan->prefix, "config"),
         *zones = runtime_file(plan->prefix, "fbarray_memzone");
    bool result = in_use(zones) && !find_primary(config, &(pid_t){0});
    free(zones);
    free(config);
    return result;
}

static void clear_leftovers(const struct hg_eal_plan *plan)
{
    for (unsigned polls = 0; !plan->no_runtime_files && has_only_old_readers(plan); polls++) {
        if (polls == OLD_READER_POLLS) {
            char *directory = runtime_file(plan->prefix, ".");
            hg_eal_disown_old_readers(plan, directory);
            free(directory);
            break;
        }
        usleep(OLD_READER_POLL_US);
    }
    hg_eal_remove_stale_memif_sockets(plan);
}

static int check_files_unused(const struct hg_eal_plan *plan, struct hg_error *error)
{
    struct hg_strings files = {0};
    if (!plan->no_runtime_files)
        hg_strings_take(&files, runtime_file(plan->prefix, "fbarray_memzone"));
    if (!plan->no_huge_files)
        hg_eal_list_hugepage_files(plan->prefix, plan->huge_dir, &files);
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

static int make_runtime_directory(const char *config, struct hg_error *error)
{
    if (hg_make_parents(config, 0700) == 0)
        return 0;
    return hg_fail(error,
                   "DPDK cannot make its runtime directory, for %s: %s; set RUNTIME_DIRECTORY to a "
                   "directory that this user may write to",
                   config, strerror(errno));
}

/* Only a primary that runs on hugepages describes them in this file. */
static int check_primary_has_hugepages(const struct hg_eal_plan *plan, struct hg_error *error)
{
    char *path = runtime_file(plan->prefix, "hugepage_info");
    bool missing = !plan->no_huge_files && access(path, F_OK) != 0;
    free(path);
    return missing
               ? hg_fail(error, "the primary process's memory cannot be mapped; " HG_PRIMARY_NEEDS_HUGEPAGES)
               : 0;
}

int hg_eal_check_file_prefix(const struct hg_eal_plan *plan, struct hg_error *error)
{
    if (!plan->secondary)
        clear_leftovers(plan);
    pid_t pid = 0;
    char *config = runtime_file(plan->prefix, "config");
    bool primary_runs = !plan->no_runtime_files && find_primary(config, &pid);
    int result = 0;
    if (primary_runs && (plan->secondary || plan->auto_proc_type))
        result = check_primary_has_hugepages(plan, error);
    else if (primary_runs)
        result = hg_fail(error,
                         "another primary process (pid %d) is running with --file-prefix %s; stop it, or "
                         "choose another --file-prefix",
                         (int)pid, plan->prefix);
    else if (plan->secondary)
        result =
            hg_fail(error,
                    "no primary process with --file-prefix %s holds %s; start headgate or headgate-agent "
                    "first, and use its user, --file-prefix and RUNTIME_DIRECTORY",
                    plan->prefix, config);
    else if (check_files_unused(plan, error) ||
             (!plan->no_runtime_files && make_runtime_directory(config, error)) ||
             hg_eal_check_hugepages(plan, error))
        result = -1;
    free(config);
    return result;
}
