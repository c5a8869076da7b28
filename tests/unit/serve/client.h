/* A client of a server that runs on the same thread. */
#pragma once

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Reads until the server closes the connection, and closes this end too. Returns the length. */
static inline size_t read_until_closed(int fd, char *bytes, size_t size, void (*run_server)(void))
{
    size_t length = 0;
    for (ssize_t got; (got = recv(fd, bytes + length, size - length, MSG_DONTWAIT));) {
        if (got > 0)
            length += got;
        else if (errno == EAGAIN)
            run_server();
        else
            break;
    }
    close(fd);
    return length;
}
