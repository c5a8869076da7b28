#include "ctl/reply.h"

#include <stdio.h>
#include <string.h>

const char *hg_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double hg_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

long long hg_count_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

const char *hg_text_or(const json_t *object, const char *key, const char *otherwise)
{
    return *hg_text_at(object, key) ? hg_text_at(object, key) : otherwise;
}

struct hg_endpoint_text hg_endpoint_at(const json_t *object, const char *address_key, const char *port_key)
{
    struct hg_endpoint_text endpoint;
    const char *address = hg_text_at(object, address_key);
    if (json_is_integer(json_object_get(object, port_key)))
        snprintf(endpoint.text, sizeof endpoint.text, strchr(address, ':') ? "[%s]:%lld" : "%s:%lld", address,
                 hg_count_at(object, port_key));
    else
        snprintf(endpoint.text, sizeof endpoint.text, "%s", address);
    return endpoint;
}

json_t *hg_row_with(const json_t *list, const char *key, const char *text)
{
    size_t index;
    json_t *row;
    json_array_foreach (list, index, row)
        if (strcmp(hg_text_at(row, key), text) == 0)
            return row;
    return NULL;
}
