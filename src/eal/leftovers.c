#include "eal/leftovers.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <bsd/string.h>
#include <rte_kvargs.h>

#include "eal/hugepages.h"

#define DEFAULT_MEMIF_SOCKET "/run/memif.sock"

/* memif's sockets are of another type than the probe, so a listener is found without being disturbed. */
static bool is_stale_socket(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat file;
    if (strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path ||
        lstat(path, &file) < 0 || !S_ISSOCK(file.st_mode))
        return false;
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool stale = connect(probe, (struct sockaddr *)&address, sizeof address) < 0 && errno == ECONNREFUSED;
    close(probe);
    return stale;
}

void hg_eal_remove_stale_memif_sockets(const struct hg_eal_plan *plan)
{
    for (size_t i = 0; i < plan->arguments.count; i++) {
        const char *device = strstr(plan->arguments.items[i], "net_memif");
        const char *comma = device ? strchr(device, ',') : NULL;
        struct rte_kvargs *settings = comma ? rte_kvargs_parse(comma + 1, NULL) : NULL;
        if (!settings)
            continue;
        const char *path = rte_kvargs_get(settings, "socket");
        path = path ? path : DEFAULT_MEMIF_SOCKET;
        if (rte_kvargs_get_with_value(settings, "role", "server") &&
            rte_kvargs_get_with_value(settings, "socket-abstract", "no") && is_stale_socket(path))
            unlink(path);
        rte_kvargs_free(settings);
    }
}

static bool is_eal_file(const char *name)
{
    return strcmp(name, "config") == 0 || fnmatch("fbarray_*", name, 0) == 0 ||
           fnmatch("hugepage_*", name, 0) == 0;
}

void hg_eal_disown_old_readers(const struct hg_eal_plan *plan, const char *runtime_directory)
{
    struct hg_strings files = {0};
    if (!plan->no_huge_files)
        hg_eal_list_hugepage_files(plan->prefix, plan->huge_dir, &files);
    DIR *folder = opendir(runtime_directory);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char *path = hg_format("%s/%s", runtime_directory, entry->d_name);
        /* A secondary's socket is mp_socket_PID_NONCE. That of a stopped one starts with another letter. */
        bool of_a_reader = fnmatch("?p_socket_*", entry->d_name, 0) == 0;
        if (of_a_reader && !is_stale_socket(path))
            warnx("process %ld is still attached to the last primary, and will get no frames; restart it",
                  strtol(entry->d_name + strlen("mp_socket_"), NULL, 10));
        if (of_a_reader || is_eal_file(entry->d_name))
            hg_strings_add(&files, path);
        free(path);
    }
    if (folder)
        closedir(folder);
    for (size_t i = 0; i < files.count; i++)
        unlink(files.items[i]);
    hg_strings_clear(&files);
}
