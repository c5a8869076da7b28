#include "filter/notices.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/list.h"

void hg_notices_add(struct hg_notices *notices, const char *format, ...)
{
    if (notices->count++ >= HG_MAX_NOTICES)
        return;
    va_list arguments;
    va_start(arguments, format);
    notices->texts[notices->count - 1] = hg_vformat(format, arguments);
    va_end(arguments);
}

void hg_notices_close(struct hg_notices *notices)
{
    if (notices->count > HG_MAX_NOTICES)
        notices->texts[HG_MAX_NOTICES] =
            hg_format("and %zu more notices about rules", notices->count - HG_MAX_NOTICES);
}

void hg_notices_free(struct hg_notices *notices)
{
    for (size_t i = 0; i <= HG_MAX_NOTICES; i++)
        free(notices->texts[i]);
}
