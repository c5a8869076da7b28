/* Reads the members of a reply. */
#pragma once

#include <jansson.h>

/* A member of a reply; "" or 0 if it is missing. */
const char *hg_text_at(const json_t *object, const char *key);
double hg_number_at(const json_t *object, const char *key);
long long hg_count_at(const json_t *object, const char *key);

/* Returns a member's text, or otherwise if that is missing or empty. */
const char *hg_text_or(const json_t *object, const char *key, const char *otherwise);

struct hg_endpoint_text {
    char text[80];
};

/* Returns an address and its port, if the object has one, in the form that explain and shunt take. */
struct hg_endpoint_text hg_endpoint_at(const json_t *object, const char *address_key, const char *port_key);

/* The row of a list whose member has this text, or NULL. */
json_t *hg_row_with(const json_t *list, const char *key, const char *text);
