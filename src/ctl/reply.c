#include "ctl/reply.h"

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

json_t *hg_row_with(const json_t *list, const char *key, const char *text)
{
    size_t index;
    json_t *row;
    json_array_foreach (list, index, row)
        if (strcmp(hg_text_at(row, key), text) == 0)
            return row;
    return NULL;
}
