/* The file of a listening Unix socket, which its owner and that owner's group may use. */
#pragma once

#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"

struct hg_socket_file {
    struct sockaddr_un address;
    struct stat status;
};

/*
 * Makes the folders of path, and binds a non-blocking socket of this type there, in the place of a stale one.
 * Returns the socket or -1. The caller adds the path to the error.
 */
int hg_socket_file_bind(struct hg_socket_file *file, const char *path, int type, struct hg_error *error);

/* Removes the file, unless another has taken its place. */
void hg_socket_file_remove(const struct hg_socket_file *file);
