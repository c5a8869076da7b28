#include "base/error.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>

#include <bsd/string.h>

void hg_error_set(struct hg_error *error, enum hg_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->status = status;
}

int hg_error_locate(struct hg_error *error, const char *format, ...)
{
    struct hg_error inner = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    strlcat(error->text, ": ", sizeof error->text);
    strlcat(error->text, inner.text, sizeof error->text);
    return -1;
}

int hg_error_report(const struct hg_error *error)
{
    warnx("%s", error->text);
    return (int)error->status;
}

void *hg_need(void *allocation)
{
    if (!allocation)
        errx(HG_FAILED, "out of memory");
    return allocation;
}
