/* Serves /metrics with evhttp, one request a connection. */
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <event2/bufferevent.h>

#include "base/clock.h"
#include "base/list.h"
#include "serve/client_limits.h"
#include "serve/exporters.h"
#include "serve/http_limits.h"
#include "serve/prometheus.h"

struct hg_metrics {
    struct evhttp *http;
    struct hg_http_limits *limits;
    hg_ledger_fn *ledger;
    void *context;
    struct evbuffer *page;
    uint64_t page_expires;
    json_t *losses; /* for each sensor and field, the ledger's last count and what was served for it */
};

/*
 * What a silent agent has not confirmed counts as lost, until it answers again. Prometheus would take that
 * fall for a restart, and all earlier loss for new. So these counters follow only the rises.
 */
static void keep_losses_rising(struct hg_metrics *metrics, json_t *ledger)
{
    static const char *const fields[] = {"lost", "agent_lost"};
    json_t *losses = json_object(), *sensor;
    size_t index;
    json_array_foreach (json_object_get(ledger, "sensors"), index, sensor) {
        const char *name = json_string_value(json_object_get(sensor, "name"));
        for (size_t i = 0; name && i < sizeof fields / sizeof *fields; i++) {
            json_t *value = json_object_get(sensor, fields[i]);
            char *key = hg_format("%s %s", fields[i], name);
            json_int_t count = json_integer_value(value), last = 0, served = 0;
            json_unpack(json_object_get(metrics->losses, key), "[II]", &last, &served);
            served += count > last ? count - last : 0;
            json_integer_set(value, served);
            json_object_set_new(losses, key, json_pack("[II]", count, served));
            free(key);
        }
    }
    json_decref(metrics->losses);
    metrics->losses = losses;
}

/* A page is reused for as long as it took to write, so that a flood of scrapes leaves time for other work. */
static struct evbuffer *current_page(struct hg_metrics *metrics)
{
    uint64_t start = hg_monotonic_now();
    if (start < metrics->page_expires)
        return metrics->page;
    /* Replies that are still being sent keep the old page alive. */
    evbuffer_free(metrics->page);
    metrics->page = hg_need(evbuffer_new());
    json_t *ledger = metrics->ledger(metrics->context);
    keep_losses_rising(metrics, ledger);
    hg_prometheus_write(ledger, metrics->page);
    json_decref(ledger);
    uint64_t end = hg_monotonic_now();
    metrics->page_expires = end + (end - start);
    return metrics->page;
}

static void on_request(struct evhttp_request *request, void *metrics)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    evhttp_add_header(headers, "Allow", "GET, HEAD");
    evhttp_add_header(headers, "Connection", "close");

    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    int status = HTTP_OK;
    if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD)
        status = HTTP_BADMETHOD;
    else if (!path || strcmp(path, "/metrics") != 0)
        status = HTTP_NOTFOUND;
    else if (method == EVHTTP_REQ_GET)
        evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(request), current_page(metrics));

    struct bufferevent *stream = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    evhttp_send_reply(request, status, NULL, NULL);
    /* If it read on, evhttp would drop the reply to a client that has shut down its sending side. */
    bufferevent_disable(stream, EV_READ);
}

static struct evconnlistener *listen_on(struct event_base *events, const char *address,
                                        struct hg_error *error)
{
    union {
        struct sockaddr any;
        struct sockaddr_in6 largest; /* The port lies at the same offset for IPv4. */
    } local;
    int length = sizeof local;
    if (evutil_parse_sockaddr_port(address, &local.any, &length) < 0 || !local.largest.sin6_port) {
        hg_error_set(error, HG_BAD_USAGE,
                     "--metrics: '%.80s' is not an address and a port; write 127.0.0.1:9477 or [::1]:9477",
                     address);
        return NULL;
    }
    struct evconnlistener *listener = evconnlistener_new_bind(
        events, NULL, NULL, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE,
        HG_LISTEN_BACKLOG, &local.any, length);
    if (!listener)
        hg_error_set(error, HG_FAILED, "--metrics %s: %s; choose a free port on one of this host's addresses",
                     address, strerror(errno));
    return listener;
}

struct hg_metrics *hg_metrics_open(struct event_base *events, const char *address, hg_ledger_fn *ledger,
                                   void *context, struct hg_error *error)
{
    struct evconnlistener *listener = listen_on(events, address, error);
    if (!listener)
        return NULL;
    struct evhttp *http = hg_need(evhttp_new(events));
    struct hg_metrics *metrics = hg_need(malloc(sizeof *metrics));
    *metrics = (struct hg_metrics){
        .http = http,
        .limits = hg_http_limits_apply(http, listener),
        .ledger = ledger,
        .context = context,
        .page = hg_need(evbuffer_new()),
    };
    /* Every method reaches on_request, which answers 405 where evhttp would answer 501. */
    evhttp_set_allowed_methods(http, UINT16_MAX);
    evhttp_set_gencb(http, on_request, metrics);
    hg_need(evhttp_bind_listener(http, listener));
    return metrics;
}

void hg_metrics_close(struct hg_metrics *metrics)
{
    if (!metrics)
        return;
    evhttp_free(metrics->http);
    hg_http_limits_free(metrics->limits);
    evbuffer_free(metrics->page);
    json_decref(metrics->losses);
    free(metrics);
}
