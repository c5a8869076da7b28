#include "ctl/run_feed.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/files.h"
#include "config/paths.h"
#include "ctl/connector.h"
#include "serve/feed_socket.h"

bool hg_names_a_feed(const char *sensors, char *const command[])
{
    while (*command && !strstr(*command, HG_FEED_DEVICE_PREFIX))
        command++;
    return *command || strstr(sensors, HG_FEED_DEVICE_PREFIX);
}

static int become(const char *user, struct hg_error *error)
{
    const struct passwd *account = getpwnam(user);
    if (!account)
        return hg_refuse(error, "--user: there is no user '%.80s'; name one from getent passwd", user);
    if (initgroups(user, account->pw_gid) || setgid(account->pw_gid) || setuid(account->pw_uid))
        return hg_fail(error, "--user: cannot become %.80s: %s; run this as root", user, strerror(errno));
    return 0;
}

/* Returns, in fresh memory, the file that execvp would run, or NULL if there is none. */
static char *find_program(const char *program)
{
    if (strchr(program, '/'))
        return realpath(program, NULL);
    const char *path = getenv("PATH");
    char *folders = hg_format("%s", path ? path : "/bin:/usr/bin"), *found = NULL;
    for (char *rest = folders; rest && !found;) {
        const char *folder = strsep(&rest, ":");
        char *file = hg_format("%s/%s", *folder ? folder : ".", program);
        found = access(file, X_OK) == 0 ? realpath(file, NULL) : NULL;
        free(file);
    }
    free(folders);
    return found;
}

/* The loader ignores LD_PRELOAD for a program that gains privileges when it starts. */
static int check_preloadable(const char *file, struct hg_error *error)
{
    struct stat status;
    if (getuid() != 0 && getxattr(file, "security.capability", NULL, 0) > 0)
        return hg_fail(error,
                       "%.300s: it has file capabilities, so the loader would ignore libheadgate-pcap.so; "
                       "a feed needs none, so remove them with setcap -r, or run a copy of the file",
                       file);
    if (stat(file, &status) == 0 && ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                                     (status.st_mode & S_ISGID && status.st_gid != getgid())))
        return hg_fail(error,
                       "%.300s: it is setuid or setgid, so the loader would ignore libheadgate-pcap.so; "
                       "a feed needs no privilege, so use chmod ug-s, or run a copy of the file",
                       file);
    return 0;
}

static int preload(const char *library, struct hg_error *error)
{
    if (access(library, R_OK))
        return hg_fail(error, "%.300s: %s; install headgate where the reader's user can read it", library,
                       strerror(errno));
    if (strpbrk(library, " :"))
        return hg_fail(error, "%.300s: LD_PRELOAD takes no space or colon; install headgate elsewhere",
                       library);
    const char *others = getenv("LD_PRELOAD");
    char *libraries = hg_format("%s%s%s", others ? others : "", others && *others ? ":" : "", library);
    setenv("LD_PRELOAD", libraries, 1);
    free(libraries);
    return 0;
}

/* A user whom the socket refuses gets no connector, so that the reader fails with that cause. */
static bool is_refused(const char *control)
{
    int primary = hg_feed_connect(control);
    if (primary >= 0)
        close(primary);
    return primary == -EACCES;
}

int hg_prepare_feed_reader(const char *control, const char *sensors, const char *user, const char *program,
                           struct hg_error *error)
{
    char *socket = control ? hg_absolute_path(control) : NULL, *library = hg_pcap_library_path();
    if (socket)
        setenv(HG_CONTROL_VARIABLE, socket, 1);
    control = getenv(HG_CONTROL_VARIABLE);
    bool failed = (!is_refused(control) && hg_connector_start(control, sensors, error)) ||
                  (user && become(user, error)) || preload(library, error);
    char *file = failed ? NULL : find_program(program);
    failed = failed || (file && check_preloadable(file, error));
    free(file);
    free(library);
    free(socket);
    return failed ? -1 : 0;
}
