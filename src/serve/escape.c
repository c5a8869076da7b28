#include "serve/escape.h"

#include <stdlib.h>
#include <string.h>

#define LIBBSD_NETBSD_VIS 1 /* the header warns until one of its dialects is chosen */
#include <bsd/vis.h>

#include "base/error.h"

char *hg_escape_bytes(const char *text)
{
    char *escaped = hg_need(calloc(strlen(text) + 1, 4));
    strvis(escaped, text, VIS_OCTAL | VIS_NOLOCALE);
    return escaped;
}

json_t *hg_json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *escaped = hg_escape_bytes(text);
    string = json_string(escaped);
    free(escaped);
    return hg_need(string);
}
