/* Applies the limits on clients to an evhttp server. */
#pragma once

#include <event2/http.h>
#include <event2/listener.h>

struct hg_http_limits;

/* Bounds the number, size and time of the connections that http accepts through listener. */
struct hg_http_limits *hg_http_limits_apply(struct evhttp *http, struct evconnlistener *listener);

/* Frees the limits. Call it directly after evhttp_free. */
void hg_http_limits_free(struct hg_http_limits *limits);
