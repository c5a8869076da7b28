#include "serve/connection.h"

#include <stdlib.h>
#include <string.h>

#include "base/prefix.h"
#include "base/text.h"

/* Cuts text up. Returns the address's width, or -1. */
static int parse_endpoint(char *text, json_t *request, const char *side, const char *port_key,
                          struct hg_error *error)
{
    char *port = NULL, *last = strrchr(text, ':'), *bracket = strchr(text, ']');
    if (*text == '[' && bracket && (!bracket[1] || bracket + 1 == last)) {
        port = bracket[1] ? last + 1 : NULL;
        *bracket = '\0';
        text++;
    } else if (last && last == strchr(text, ':')) {
        port = last + 1;
        *last = '\0';
    }
    struct hg_prefix address;
    if (strchr(text, '/') || hg_prefix_parse(text, HG_REFUSE_HOST_BITS, &address, error) < 0 ||
        address.width == HG_MAC)
        return hg_refuse(error,
                         "it is not one IP address; write it as 10.0.0.1, 10.0.0.1:80 or [2001:db8::1]:80");
    uint64_t number;
    if (port && hg_parse_number(port, 0, UINT16_MAX, &number, error) < 0)
        return hg_error_locate(error, "port");
    char canonical[HG_PREFIX_TEXT_SIZE];
    /* Only IPv6 has several spellings, and formatting is slow for a million shunts. */
    json_object_set_new(request, side,
                        json_string(address.width == HG_IPV4 ? text : hg_prefix_format(&address, canonical)));
    if (port)
        json_object_set_new(request, port_key, json_integer((json_int_t)number));
    return address.width;
}

static int fill(json_t *request, char *const words[], struct hg_error *error)
{
    static const char *const keys[2][2] = {{"source", "source_port"}, {"destination", "destination_port"}};
    int widths[2];
    for (unsigned side = 0; side < 2; side++) {
        char *text = hg_need(strdup(words[side]));
        widths[side] = parse_endpoint(text, request, keys[side][0], keys[side][1], error);
        free(text);
        if (widths[side] < 0)
            return hg_error_locate(error, "'%.80s'", words[side]);
    }
    if (widths[0] != widths[1])
        return hg_refuse(error, "one address is IPv4 and the other IPv6; give two of a kind");
    uint8_t protocol;
    if (!words[2])
        return 0;
    if (hg_parse_protocol(words[2], &protocol, error) < 0)
        return -1;
    return json_object_set_new(request, "protocol", json_integer(protocol));
}

json_t *hg_connection_parse(char *const words[], struct hg_error *error)
{
    json_t *request = json_object();
    if (fill(request, words, error) == 0)
        return request;
    json_decref(request);
    return NULL;
}

int hg_host_parse(const char *text, struct hg_prefix *host, struct hg_error *error)
{
    if (hg_prefix_parse(text, HG_MASK_HOST_BITS, host, error) || host->width == HG_MAC)
        return hg_refuse(
            error, "'%.80s' is no IP address or prefix; write one like 10.0.0.5 or 10.0.0.0/24, with no port",
            text);
    return 0;
}
