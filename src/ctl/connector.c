#include "ctl/connector.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/list.h"
#include "serve/feed_socket.h"

static _Noreturn void serve(int reader, const char *control, const struct hg_feed_message *restriction)
{
    /* It must hold nothing of the reader's open, and outlast the signals that the reader's terminal sends. */
    dup2(reader, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    setsid();
    prctl(PR_SET_NAME, "feed-connector");
    for (char byte; recv(STDIN_FILENO, &byte, 1, 0) > 0;) {
        int primary = hg_feed_connect(control);
        bool restricted =
            primary >= 0 && hg_send_with_descriptors(primary, restriction, sizeof *restriction, NULL, 0);
        hg_send_with_descriptors(STDIN_FILENO, &byte, 1, &primary, restricted);
        if (primary >= 0)
            close(primary);
    }
    _exit(0);
}

/* It is started as a grandchild, so that a reader that waits for its children does not wait for it. */
static int start_detached(int reader, const char *control, const struct hg_feed_message *restriction)
{
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild == 0)
            serve(reader, control, restriction);
        _exit(grandchild < 0 ? errno : 0);
    }
    if (child < 0)
        return errno;
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

int hg_connector_start(const char *control, const char *sensors, struct hg_error *error)
{
    struct hg_feed_message restriction = hg_feed_message_of(HG_FEED_RESTRICT, sensors);
    if (strlen(sensors) >= sizeof restriction.text)
        return hg_refuse(error, "run: the list of sensors is over %zu bytes; give the name that they share",
                         sizeof restriction.text - 1);
    int ends[2] = {-1, -1};
    struct stat file = {0};
    int cause = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) || fstat(ends[0], &file)
                    ? errno
                    : start_detached(ends[1], control, &restriction);
    if (cause)
        return hg_fail(error, "run: cannot start a process: %s; raise the limits on processes and files",
                       strerror(cause));
    close(ends[1]);
    char *value = hg_format("%d:%ju", ends[0], (uintmax_t)file.st_ino);
    setenv(HG_CONNECTOR_VARIABLE, value, 1);
    free(value);
    return 0;
}
