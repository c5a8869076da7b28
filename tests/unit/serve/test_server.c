/* The control socket, with clients and server on one thread. */
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "client.h"
#include "serve/client_limits.h"
#include "serve/server.h"

enum { LONG_LIST = 100000 };

static struct {
    char folder[32];
    struct sockaddr_un address;
    struct event_base *events;
    struct hg_server *server;
    struct hg_call *deferred;
    unsigned served;
} bench;

#define PATH bench.address.sun_path

static void echo(void *context __attribute__((unused)), struct hg_call *call, const json_t *request)
{
    bench.served++;
    hg_call_answer(call, json_pack("{sOsi}", "request", request, "pid", hg_call_pid(call)));
}

static void defer(void *context __attribute__((unused)), struct hg_call *call,
                  const json_t *request __attribute__((unused)))
{
    bench.deferred = call;
}

static void list(void *context __attribute__((unused)), struct hg_call *call,
                 const json_t *request __attribute__((unused)))
{
    json_t *numbers = json_array();
    for (int i = 0; i < LONG_LIST; i++)
        json_array_append_new(numbers, json_integer(i));
    bench.served++;
    hg_call_answer(call, json_pack("{so}", "numbers", numbers));
}

static const struct hg_command commands[] = {{"echo", echo}, {"defer", defer}, {"list", list}, {0}};

static struct hg_server *open_server(struct hg_error *error)
{
    return hg_server_open(bench.events, PATH, commands, NULL, error);
}

static int set_up(void **state __attribute__((unused)))
{
    struct hg_error error;
    memset(&bench, 0, sizeof bench);
    snprintf(bench.folder, sizeof bench.folder, "/tmp/headgate-XXXXXX");
    assert_non_null(mkdtemp(bench.folder));
    bench.address.sun_family = AF_UNIX;
    snprintf(PATH, sizeof PATH, "%s/new/control", bench.folder);
    bench.events = event_base_new();
    umask(0);
    bench.server = open_server(&error);
    return bench.server ? 0 : -1;
}

static int tear_down(void **state __attribute__((unused)))
{
    hg_server_close(bench.server);
    event_base_free(bench.events);
    *strrchr(PATH, '/') = '\0';
    return rmdir(PATH) || rmdir(bench.folder);
}

static void turn(void)
{
    event_base_loopexit(bench.events, &(struct timeval){0, 1000});
    event_base_dispatch(bench.events);
}

static int call(const char *bytes)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&bench.address, sizeof bench.address), 0);
    assert_int_equal(write(fd, bytes, strlen(bytes)), strlen(bytes));
    return fd;
}

static json_t *reply_to(int fd)
{
    static char bytes[1 << 20];
    size_t length = read_until_closed(fd, bytes, sizeof bytes, turn);
    return json_loadb(bytes, length, 0, NULL);
}

static void assert_answered(int fd)
{
    json_t *reply = reply_to(fd);
    assert_int_equal(json_integer_value(json_object_get(json_object_get(reply, "result"), "pid")), getpid());
    json_decref(reply);
}

#define ECHO "{\"command\": \"echo\"}\n"

static void socket_and_folder_are_closed_to_others(void **state __attribute__((unused)))
{
    struct stat file;
    char folder[64];
    assert_int_equal(stat(PATH, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0660);
    snprintf(folder, sizeof folder, "%s/new", bench.folder);
    assert_int_equal(stat(folder, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0750);
}

static void only_a_stale_socket_is_replaced(void **state __attribute__((unused)))
{
    struct hg_error error;
    assert_null(open_server(&error));
    assert_non_null(strstr(error.text, "another process is listening"));
    assert_answered(call(ECHO));
    hg_server_close(bench.server);

    close(creat(PATH, 0600));
    assert_null(open_server(&error));
    assert_non_null(strstr(error.text, "not a socket"));
    assert_int_equal(unlink(PATH), 0);

    int stale = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(stale, (struct sockaddr *)&bench.address, sizeof bench.address), 0);
    close(stale);
    assert_non_null(bench.server = open_server(&error));
    assert_answered(call(ECHO));
}

static void bad_requests_get_status_2(void **state __attribute__((unused)))
{
    static char endless[HG_MAX_REQUEST + 2];
    memset(endless, '[', sizeof endless - 1);
    const char *const requests[] = {"\n",     "[]\n", "{\"command\": 1}\n", "{\"command\": \"x\"}\n",
                                    "\xff\n", endless};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        json_t *reply = reply_to(call(requests[i]));
        assert_int_equal(json_integer_value(json_object_get(reply, "status")), HG_BAD_USAGE);
        assert_true(json_string_length(json_object_get(reply, "error")) > 0);
        json_decref(reply);
    }
}

static void a_request_may_come_in_pieces_and_be_half_closed(void **state __attribute__((unused)))
{
    int fd = call("{\"command\"");
    turn();
    assert_int_equal(write(fd, ":\"echo\"}\r\n", 10), 10);
    shutdown(fd, SHUT_WR);
    assert_answered(fd);
}

static void an_answer_may_outlive_its_client_and_its_server(void **state __attribute__((unused)))
{
    for (int server_closes = 0; server_closes < 2; server_closes++) {
        int fd = call("{\"command\": \"defer\"}\n");
        for (bench.deferred = NULL; !bench.deferred;)
            turn();
        if (server_closes) {
            hg_server_close(bench.server);
            bench.server = NULL;
            hg_call_answer(bench.deferred, json_pack("{si}", "pid", getpid()));
            assert_answered(fd);
        } else {
            close(fd);
            assert_answered(call(ECHO));
            hg_call_answer(bench.deferred, json_object());
        }
    }
}

static void stalled_clients_give_way(void **state __attribute__((unused)))
{
    int stalled[3 * HG_MAX_CLIENTS];
    char byte;
    for (size_t i = 0; i < sizeof stalled / sizeof *stalled; i++)
        stalled[i] = call("{");
    assert_answered(call(ECHO));
    unsigned kept = 0;
    for (size_t i = 0; i < sizeof stalled / sizeof *stalled; i++) {
        kept += recv(stalled[i], &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN;
        close(stalled[i]);
    }
    /* Only as many were closed as had to be, and the client that was answered took one place. */
    assert_int_equal(kept, HG_MAX_CLIENTS - 1);
}

static void one_request_is_served_a_turn(void **state __attribute__((unused)))
{
    int clients[20];
    for (size_t i = 0; i < 20; i++)
        clients[i] = call(ECHO);
    for (unsigned before; (before = bench.served) < 20;) {
        event_base_loop(bench.events, EVLOOP_ONCE);
        assert_in_range(bench.served - before, 0, 1);
    }
    for (size_t i = 0; i < 20; i++)
        assert_answered(clients[i]);
}

static void a_long_reply_waits_for_its_reader_alone(void **state __attribute__((unused)))
{
    int slow = call("{\"command\": \"list\"}\n");
    while (!bench.served)
        turn();
    assert_answered(call(ECHO));
    json_t *reply = reply_to(slow), *numbers = json_object_get(json_object_get(reply, "result"), "numbers");
    assert_int_equal(json_array_size(numbers), LONG_LIST);
    for (int i = 0; i < LONG_LIST; i++)
        assert_int_equal(json_integer_value(json_array_get(numbers, i)), i);
    json_decref(reply);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(socket_and_folder_are_closed_to_others),
        TEST(only_a_stale_socket_is_replaced),
        TEST(bad_requests_get_status_2),
        TEST(a_request_may_come_in_pieces_and_be_half_closed),
        TEST(an_answer_may_outlive_its_client_and_its_server),
        TEST(stalled_clients_give_way),
        TEST(one_request_is_served_a_turn),
        TEST(a_long_reply_waits_for_its_reader_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
