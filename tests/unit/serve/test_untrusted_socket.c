#include "unit.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/background.h"
#include "serve/feed_socket.h"
#include "serve/untrusted_socket.h"

/* Returns a loopback connection whose close waits until *listener is closed. */
static int lingering_socket(int *listener)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *any = (struct sockaddr *)&address;
    *listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(*listener, any, sizeof address), 0);
    assert_int_equal(listen(*listener, 1), 0);
    assert_int_equal(getsockname(*listener, any, &(socklen_t){sizeof address}), 0);

    int sender = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(sender, any, sizeof address), 0);
    static const char filler[1 << 16];
    while (send(sender, filler, sizeof filler, MSG_DONTWAIT) > 0)
        continue;
    struct linger linger = {.l_onoff = 1, .l_linger = 3600};
    assert_int_equal(setsockopt(sender, SOL_SOCKET, SO_LINGER, &linger, sizeof linger), 0);
    return sender;
}

static void a_descriptor_that_blocks_on_close_does_not_block_the_caller(void **state __attribute__((unused)))
{
    int ends[2], listener, lingering = lingering_socket(&listener);
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    assert_true(hg_send_with_descriptors(ends[1], "plain", 5, NULL, 0));
    assert_true(hg_send_with_descriptors(ends[1], "laden", 5, &lingering, 1));
    close(lingering);

    char bytes[2];
    assert_int_equal(hg_untrusted_receive(ends[0], bytes, sizeof bytes), 5);
    assert_memory_equal(bytes, "pl", sizeof bytes);
    assert_int_equal(hg_untrusted_receive(ends[0], bytes, sizeof bytes), -1);
    assert_int_equal(errno, EPROTO);
    hg_untrusted_close(ends[0]);
    assert_int_equal(hg_background_count(), 1);
    assert_false(hg_send_with_descriptors(ends[1], "late", 4, NULL, 0));

    close(listener);
    while (hg_background_count())
        usleep(1000);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_descriptor_that_blocks_on_close_does_not_block_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
