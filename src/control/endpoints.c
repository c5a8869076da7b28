#include "control/endpoints.h"

#include <endian.h>
#include <netinet/in.h>

static int read_address(const json_t *request, const char *field, struct hg_prefix *address,
                        struct hg_error *error)
{
    const char *text = json_string_value(json_object_get(request, field));
    if (hg_prefix_parse(text ? text : "", HG_MASK_HOST_BITS, address, error) || address->width == HG_MAC ||
        address->length != 8 * address->width)
        return hg_refuse(error, "the %s '%.80s' is not an IP address; write one like 10.0.0.1", field,
                         text ? text : "");
    return 0;
}

/* Reads an optional number. Returns 1 if the request has it, 0 if not, or -1 on error. */
static int read_number(const json_t *request, const char *field, json_int_t most, uint16_t *value,
                       struct hg_error *error)
{
    const json_t *number = json_object_get(request, field);
    if (!number || json_is_null(number))
        return 0;
    if (!json_is_integer(number) || json_integer_value(number) < 0 || json_integer_value(number) > most)
        return hg_refuse(error, "%s must be a number from 0 to %" JSON_INTEGER_FORMAT, field, most);
    *value = (uint16_t)json_integer_value(number);
    return 1;
}

int hg_endpoints_read(const json_t *request, struct hg_endpoints *endpoints, struct hg_error *error)
{
    struct hg_prefix source, destination;
    if (read_address(request, "source", &source, error) ||
        read_address(request, "destination", &destination, error))
        return -1;
    if (source.width != destination.width)
        return hg_refuse(error, "one address is IPv4 and the other IPv6; give two of a kind");

    uint16_t ports[2] = {HG_ASSUMED_PORT, HG_ASSUMED_PORT}, protocol = IPPROTO_TCP;
    int from = read_number(request, "source_port", UINT16_MAX, &ports[0], error);
    int to = read_number(request, "destination_port", UINT16_MAX, &ports[1], error);
    int named = read_number(request, "protocol", UINT8_MAX, &protocol, error);
    if (from < 0 || to < 0 || named < 0)
        return -1;
    bool has_ports = from || to;
    if (has_ports && !hg_protocol_has_ports((uint8_t)protocol))
        return hg_refuse(error, "protocol %u has no ports; leave them out", protocol);

    uint16_t wire[2] = {htobe16(ports[0]), htobe16(ports[1])};
    *endpoints = (struct hg_endpoints){.kept.tuple = {.ports = has_ports ? hg_load32(wire) : 0,
                                                      .protocol = (uint8_t)protocol,
                                                      .width = source.width,
                                                      .has_ports = has_ports},
                                       .ports_given = (unsigned)(from + to),
                                       .protocol_given = named};
    memcpy(endpoints->kept.addresses, source.bytes, source.width);
    memcpy(endpoints->kept.addresses + source.width, destination.bytes, source.width);
    return 0;
}

json_t *hg_endpoints_json(const struct hg_tuple *tuple, bool with_protocol)
{
    char first[HG_PREFIX_TEXT_SIZE], second[HG_PREFIX_TEXT_SIZE];
    struct hg_prefix a = hg_prefix_of(tuple->addresses, tuple->width);
    struct hg_prefix b = hg_prefix_of(tuple->addresses + tuple->width, tuple->width);
    json_t *object = json_pack("{ss ss}", "source", hg_prefix_format(&a, first), "destination",
                               hg_prefix_format(&b, second));
    if (tuple->has_ports) {
        json_object_set_new(object, "source_port", json_integer(be32toh(tuple->ports) >> 16));
        json_object_set_new(object, "destination_port", json_integer(be32toh(tuple->ports) & UINT16_MAX));
    }
    if (with_protocol)
        json_object_set_new(object, "protocol", json_integer(tuple->protocol));
    return object;
}
