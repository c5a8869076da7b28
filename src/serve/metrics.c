/* /metrics over HTTP/1.1, one request a connection. */
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "serve/exporters.h"
#include "serve/listener.h"
#include "serve/prometheus.h"

struct hg_metrics {
    struct hg_listener *listener;
    hg_ledger_fn *ledger;
    void *context;
};

struct page {
    const char *status; /* NULL once it is sent */
    json_t *ledger;     /* NULL for no body */
    unsigned next;
};

static void serve(void *context, struct hg_client *client, const char *request, size_t length)
{
    struct hg_metrics *metrics = context;
    struct page *page = hg_need(calloc(1, sizeof *page));
    char line[64] = "", method[8] = "", path[16] = "";
    if (request)
        memcpy(line, request, length < sizeof line ? length : sizeof line - 1);
    if (sscanf(line, "%7s %15[^ ?]", method, path) != 2)
        page->status = "400 Bad Request";
    else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        page->status = "405 Method Not Allowed";
    else if (strcmp(path, "/metrics") != 0)
        page->status = "404 Not Found";
    else
        *page = (struct page){"200 OK", method[0] == 'G' ? metrics->ledger(metrics->context) : NULL, 0};
    hg_client_reply(client, page);
}

/* In chunks, so that a scraper can tell a page that was cut off from a whole one. */
static bool produce(void *reply, struct evbuffer *output)
{
    struct page *page = reply;
    if (page->status) {
        evbuffer_add_printf(output,
                            "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                            "Allow: GET, HEAD\r\nConnection: close\r\n%s\r\n",
                            page->status, page->ledger ? "Transfer-Encoding: chunked\r\n" : "");
        page->status = NULL;
        return page->ledger != NULL;
    }
    struct evbuffer *chunk = hg_need(evbuffer_new());
    bool more = hg_prometheus_write(page->ledger, page->next++, chunk);
    evbuffer_add_printf(output, "%zx\r\n", evbuffer_get_length(chunk));
    evbuffer_add_buffer(output, chunk);
    evbuffer_add_printf(output, "\r\n%s", more ? "" : "0\r\n\r\n");
    evbuffer_free(chunk);
    return more;
}

static void release(void *reply)
{
    json_decref(((struct page *)reply)->ledger);
    free(reply);
}

static const struct hg_protocol http = {"\r\n\r\n", serve, produce, release};

struct hg_metrics *hg_metrics_open(struct event_base *events, const char *address, hg_ledger_fn *ledger,
                                   void *context, struct hg_error *error)
{
    union {
        struct sockaddr any;
        struct sockaddr_in6 largest; /* the port lies at the same place for IPv4 */
    } local;
    int length = sizeof local;
    if (evutil_parse_sockaddr_port(address, &local.any, &length) < 0 || !local.largest.sin6_port) {
        hg_error_set(error, HG_BAD_USAGE,
                     "--metrics: '%.80s' is not an address and a port; write 127.0.0.1:9477 or [::1]:9477",
                     address);
        return NULL;
    }
    struct hg_metrics *metrics = hg_need(malloc(sizeof *metrics));
    *metrics = (struct hg_metrics){.ledger = ledger, .context = context};
    int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && evutil_make_listen_socket_reuseable(fd) == 0 &&
        bind(fd, &local.any, (socklen_t)length) == 0)
        metrics->listener = hg_listener_open(events, fd, &http, metrics);
    if (metrics->listener)
        return metrics;
    hg_error_set(error, HG_FAILED, "--metrics %s: %s; choose a free port on one of this host's addresses",
                 address, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(metrics);
    return NULL;
}

void hg_metrics_close(struct hg_metrics *metrics)
{
    if (metrics)
        hg_listener_close(metrics->listener);
    free(metrics);
}
