#include "serve/feed_socket.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "config/paths.h"

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(HG_MAX_PASSED_DESCRIPTORS * sizeof(int))];
};

static int connect_beside(const char *control)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s" HG_FEED_SOCKET_SUFFIX, control) >=
        (int)sizeof address.sun_path)
        return -ENAMETOOLONG;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int cause = errno;
    if (fd >= 0)
        close(fd);
    return -cause;
}

int hg_feed_connect(const char *control)
{
    if (control)
        return connect_beside(control);
    struct hg_strings paths = hg_default_control_paths();
    int result = -ENOENT;
    for (size_t i = 0; result < 0 && i < paths.count; i++) {
        int outcome = connect_beside(paths.items[i]);
        if (outcome >= 0 || result != -EACCES)
            result = outcome;
    }
    hg_strings_clear(&paths);
    return result;
}

struct sockaddr_un hg_connector_address(const char ticket[HG_TICKET_SIZE])
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "headgate-connector-%.*s", HG_TICKET_SIZE / 2,
             ticket);
    return address;
}

struct hg_feed_message hg_feed_message_of(enum hg_feed_message_type type, const char *text)
{
    struct hg_feed_message message = {.magic = HG_FEED_MAGIC, .version = HG_FEED_VERSION, .type = type};
    memcpy(message.text, text, strnlen(text, sizeof message.text - 1));
    return message;
}

int hg_feed_message_check(const struct hg_feed_message *message, size_t length, const char *peer,
                          struct hg_error *error)
{
    bool has_version = length >= offsetof(struct hg_feed_message, type) && message->magic == HG_FEED_MAGIC;
    if (has_version && message->version != HG_FEED_VERSION)
        return hg_fail(error,
                       "the %s has version %u of the feed layout, not %u; install one release of headgate, "
                       "and restart whichever of the two is older",
                       peer, message->version, HG_FEED_VERSION);
    if (!has_version || length != sizeof *message || !memchr(message->text, '\0', sizeof message->text))
        return hg_fail(error, "the %s sent something that is no feed message; see that it is headgate's",
                       peer);
    return 0;
}

bool hg_send_with_descriptors(int socket, const void *bytes, size_t length, const int descriptors[],
                              unsigned count)
{
    union descriptor_space space = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, length}, .msg_iovlen = 1};
    if (count) {
        space.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(space.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)length;
}

ssize_t hg_receive_with_descriptors(int socket, void *bytes, size_t size,
                                    int descriptors[HG_MAX_PASSED_DESCRIPTORS])
{
    union descriptor_space space;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = sizeof space};
    for (unsigned i = 0; i < HG_MAX_PASSED_DESCRIPTORS; i++)
        descriptors[i] = -1;
    ssize_t length = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = length < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        memcpy(descriptors, space.bytes + CMSG_LEN(0), header->cmsg_len - CMSG_LEN(0));
    return length;
}
