#include "ctl/connector.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bsd/stdlib.h>

#include <headgate/limits.h>

#include "serve/feed_socket.h"

/*
 * The places of the descriptors that it polls. A program may close what it inherits, or leave its work to a
 * child, so the connector stays for any of three signs of life: the process that started it, a holder of
 * that process's pipe, or a reader that has shown the ticket.
 */
enum { LISTENER, STARTER, PIPE, FIRST_CLIENT, PLACES = FIRST_CLIENT + 2 * HG_MAX_SENSORS };

struct connector {
    const char *control;
    struct hg_feed_message restriction;
    char ticket[HG_TICKET_SIZE];
    struct pollfd polled[PLACES]; /* a free place has the descriptor -1 */
    bool trusted[PLACES];
};

static void vacate(struct connector *connector, unsigned place)
{
    if (connector->polled[place].fd >= 0)
        close(connector->polled[place].fd);
    connector->polled[place].fd = -1;
    connector->trusted[place] = false;
}

/* Anybody can connect, so when all places are taken, a client that has not shown the ticket makes room. */
static void accept_client(struct connector *connector)
{
    unsigned chosen = PLACES;
    for (unsigned place = FIRST_CLIENT; place < PLACES; place++)
        if (!connector->trusted[place] && (chosen == PLACES || connector->polled[place].fd < 0))
            chosen = place;
    int client = accept4(connector->polled[LISTENER].fd, NULL, NULL, SOCK_NONBLOCK);
    if (chosen < PLACES) {
        vacate(connector, chosen);
        connector->polled[chosen].fd = client;
    } else if (client >= 0) {
        close(client);
    }
}

static void connect_for(const struct connector *connector, int client)
{
    int primary = hg_feed_connect(connector->control);
    bool restricted = primary >= 0 && hg_send_with_descriptors(primary, &connector->restriction,
                                                               sizeof connector->restriction, NULL, 0);
    hg_send_with_descriptors(client, "", 1, &primary, restricted);
    if (primary >= 0)
        close(primary);
}

static void serve_client(struct connector *connector, unsigned place)
{
    char text[HG_TICKET_SIZE];
    ssize_t length = recv(connector->polled[place].fd, text, sizeof text, 0);
    if (length > 0 && connector->trusted[place])
        connect_for(connector, connector->polled[place].fd);
    else if (length == sizeof text && memcmp(text, connector->ticket, sizeof text) == 0)
        connector->trusted[place] = true;
    else
        vacate(connector, place);
}

static bool is_needed(const struct connector *connector)
{
    return connector->polled[STARTER].fd >= 0 || connector->polled[PIPE].fd >= 0 ||
           memchr(connector->trusted, true, sizeof connector->trusted);
}

/* It must hold nothing of the reader's open, and outlast the signals from the reader's terminal. */
static void detach(struct connector *connector)
{
    for (int place = 0; place < FIRST_CLIENT; place++)
        connector->polled[place].fd = fcntl(connector->polled[place].fd, F_DUPFD, FIRST_CLIENT);
    for (int place = 0; place < FIRST_CLIENT; place++)
        connector->polled[place].fd = dup2(connector->polled[place].fd, place);
    closefrom(FIRST_CLIENT);
    setsid();
    prctl(PR_SET_NAME, "feed-connector");
}

static _Noreturn void serve(struct connector *connector)
{
    detach(connector);
    while (poll(connector->polled, PLACES, is_needed(connector) ? -1 : 0) > 0) {
        for (unsigned place = STARTER; place < PLACES; place++) {
            if (connector->polled[place].revents && place < FIRST_CLIENT)
                vacate(connector, place);
            else if (connector->polled[place].revents)
                serve_client(connector, place);
        }
        if (connector->polled[LISTENER].revents)
            accept_client(connector);
    }
    _exit(0);
}

/* It is a grandchild, so that a reader that waits for its children does not wait for it. Returns an errno. */
static int fork_twice(struct connector *connector)
{
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild == 0)
            serve(connector);
        _exit(grandchild < 0 ? errno : 0);
    }
    if (child < 0)
        return errno;
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

/* Returns an errno. The writing end of the pipe stays open, for the reader to inherit. */
static int open_descriptors(struct connector *connector)
{
    struct sockaddr_un address = hg_connector_address(connector->ticket);
    int ends[2], listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    for (unsigned place = 0; place < PLACES; place++)
        connector->polled[place] = (struct pollfd){.fd = -1, .events = POLLIN};
    if ((connector->polled[LISTENER].fd = listener) < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, PLACES) ||
        (connector->polled[STARTER].fd = pidfd_open(getpid(), 0)) < 0 || pipe(ends))
        return errno;
    connector->polled[PIPE].fd = ends[0];
    return 0;
}

int hg_connector_start(const char *control, const char *sensors, struct hg_error *error)
{
    struct connector connector = {control, .restriction = hg_feed_message_of(HG_FEED_RESTRICT, sensors)};
    if (strlen(sensors) >= sizeof connector.restriction.text)
        return hg_refuse(error, "run: the list of sensors is over %zu bytes; give the name that they share",
                         sizeof connector.restriction.text - 1);
    for (char *digits = connector.ticket; digits < connector.ticket + HG_TICKET_SIZE - 1; digits += 8)
        snprintf(digits, 9, "%08" PRIx32, arc4random());

    int cause = open_descriptors(&connector);
    cause = cause ? cause : fork_twice(&connector);
    for (unsigned place = 0; place < FIRST_CLIENT; place++)
        vacate(&connector, place);
    if (cause)
        return hg_fail(error, "run: cannot start a process: %s; raise the limits on processes and files",
                       strerror(cause));
    setenv(HG_CONNECTOR_VARIABLE, connector.ticket, 1);
    return 0;
}
