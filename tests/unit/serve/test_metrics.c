/* /metrics over loopback, with clients and server on one thread. */
#include "unit.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"
#include "serve/client_limits.h"
#include "serve/exporters.h"

#define GET "GET /metrics HTTP/1.1\r\n\r\n"
#define LAST_LINE "# TYPE headgate_reloads_failed_total counter\n"

static struct event_base *events;
static struct hg_metrics *metrics;
static struct sockaddr_in address;
static char address_text[32];

/* Its page takes many writes. */
static json_t *large_ledger(void *context __attribute__((unused)))
{
    json_t *sensors = json_array();
    for (int i = 0; i < 256; i++)
        json_array_append_new(sensors, json_pack("{soss}", "name", json_sprintf("%0100d", i), "state", "up"));
    return json_pack("{so}", "sensors", sensors);
}

static int set_up(void **state __attribute__((unused)))
{
    struct hg_error error;
    address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    close(fd);
    snprintf(address_text, sizeof address_text, "127.0.0.1:%u", ntohs(address.sin_port));
    events = event_base_new();
    metrics = hg_metrics_open(events, address_text, large_ledger, NULL, &error);
    return metrics ? 0 : -1;
}

static int tear_down(void **state __attribute__((unused)))
{
    hg_metrics_close(metrics);
    event_base_free(events);
    return 0;
}

static void run_server(void)
{
    event_base_loopexit(events, HG_TIMEVAL(HG_MILLISECOND));
    event_base_dispatch(events);
}

static int ask(const char *request)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(write(fd, request, strlen(request)), strlen(request));
    return fd;
}

static const char *reply_to(int fd)
{
    static char bytes[1 << 20];
    bytes[read_until_closed(fd, bytes, sizeof bytes - 1, run_server)] = '\0';
    return bytes;
}

static void assert_whole_page(int fd)
{
    assert_non_null(strstr(reply_to(fd), LAST_LINE));
}

static void each_request_gets_its_status(void **state __attribute__((unused)))
{
    static const struct {
        const char *request, *status, *ending;
    } cases[] = {
        {GET, " 200 ", LAST_LINE},
        {"GET /metrics?a=b HTTP/1.0\r\n\r\n", " 200 ", LAST_LINE},
        {"HEAD /metrics HTTP/1.1\r\n\r\n", " 200 ", "\r\n\r\n"},
        {"GET /metrics/x HTTP/1.1\r\n\r\n", " 404 ", "\r\n\r\n"},
        {"OPTIONS /metrics HTTP/1.1\r\n\r\n", " 405 ", "\r\n\r\n"},
        {"nonsense\r\n\r\n", " 400 ", ""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *reply = reply_to(ask(cases[i].request));
        assert_memory_equal(reply + strlen("HTTP/1.1"), cases[i].status, strlen(cases[i].status));
        assert_string_equal(strchr(reply, '\0') - strlen(cases[i].ending), cases[i].ending);
    }
}

static void a_half_closed_client_gets_the_whole_page(void **state __attribute__((unused)))
{
    int fd = ask(GET);
    shutdown(fd, SHUT_WR);
    assert_whole_page(fd);
}

static void a_burst_of_scrapes_is_served_in_full(void **state __attribute__((unused)))
{
    int clients[HG_MAX_CLIENTS];
    for (size_t i = 0; i < HG_MAX_CLIENTS; i++)
        clients[i] = ask(GET);
    for (size_t i = 0; i < HG_MAX_CLIENTS; i++)
        assert_whole_page(clients[i]);
}

static void stalled_clients_give_way(void **state __attribute__((unused)))
{
    int stalled[3 * HG_MAX_CLIENTS];
    for (size_t i = 0; i < sizeof stalled / sizeof *stalled; i++)
        stalled[i] = ask("GET");
    assert_whole_page(ask(GET));
    unsigned kept = 0;
    for (size_t i = 0; i < sizeof stalled / sizeof *stalled; i++) {
        kept += recv(stalled[i], &(char){0}, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN;
        close(stalled[i]);
    }
    /* The scrape needed only one place. */
    assert_in_range(kept, HG_MAX_CLIENTS - 1, HG_MAX_CLIENTS);
}

static void a_silent_client_is_cut_off(void **state __attribute__((unused)))
{
    assert_string_equal(reply_to(ask("GET")), "");
}

static void an_endless_request_is_cut_off(void **state __attribute__((unused)))
{
    static const char *const openings[] = {"GET /", "GET /metrics HTTP/1.1\r\nName: ",
                                           "POST /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"};
    char filler[4096];
    memset(filler, '1', sizeof filler);
    for (size_t i = 0; i < sizeof openings / sizeof *openings; i++) {
        int fd = ask(openings[i]);
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){HG_MAX_REQUEST}, sizeof(int));
        size_t total = 0;
        for (ssize_t sent; (sent = send(fd, filler, sizeof filler, MSG_DONTWAIT)) > 0 || errno == EAGAIN;) {
            total += sent > 0 ? sent : 0;
            /* Most of this limit allows for the kernel's buffers. */
            assert_in_range(total, 0, 128 * HG_MAX_REQUEST);
            run_server();
        }
        close(fd);
    }
    assert_whole_page(ask(GET));
}

static void a_port_in_use_is_reported(void **state __attribute__((unused)))
{
    struct hg_error error;
    assert_null(hg_metrics_open(events, address_text, large_ledger, NULL, &error));
    assert_non_null(strstr(error.text, "Address already in use; choose a free port"));
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(each_request_gets_its_status),
        TEST(a_half_closed_client_gets_the_whole_page),
        TEST(a_burst_of_scrapes_is_served_in_full),
        TEST(stalled_clients_give_way),
        TEST(a_silent_client_is_cut_off),
        TEST(an_endless_request_is_cut_off),
        TEST(a_port_in_use_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
