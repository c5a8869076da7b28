#include "serve/untrusted_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/background.h"
#include "base/error.h"

ssize_t hg_untrusted_receive(int socket, void *bytes, size_t size)
{
    /* There is no room here for descriptors, so the kernel reports any as cut off. */
    struct msghdr next = {0};
    if (recvmsg(socket, &next, MSG_DONTWAIT | MSG_PEEK) < 0)
        return -1;
    if (next.msg_flags & MSG_CTRUNC) {
        errno = EPROTO;
        return -1;
    }
    return recv(socket, bytes, size, MSG_DONTWAIT | MSG_TRUNC);
}

static void close_socket(void *socket)
{
    close(*(int *)socket);
    free(socket);
}

void hg_untrusted_close(int socket)
{
    shutdown(socket, SHUT_RDWR);
    int *copy = hg_need(malloc(sizeof *copy));
    *copy = socket;
    hg_run_in_background(close_socket, copy);
}
