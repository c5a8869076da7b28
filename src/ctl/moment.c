#include "ctl/moment.h"

#include <ctype.h>
#include <time.h>

#include "base/text.h"

#define DAY (86400 * HG_SECOND)

static const struct format {
    const char *pattern;
    uint64_t unit;
    bool has_date;
} formats[] = {{"%FT%T", HG_SECOND, true},      {"%F %T", HG_SECOND, true}, {"%FT%R", 60 * HG_SECOND, true},
               {"%F %R", 60 * HG_SECOND, true}, {"%F", DAY, true},          {"%T", HG_SECOND, false},
               {"%R", 60 * HG_SECOND, false}};

static time_t seconds_of(struct tm parts, bool has_zone)
{
    long offset = parts.tm_gmtoff;
    parts.tm_isdst = -1;
    return has_zone ? timegm(&parts) - offset : mktime(&parts);
}

static bool parse_as(struct format format, const char *text, struct hg_moment_context context,
                     uint64_t *moment)
{
    enum { LAST_YEAR = 2500 - 1900 };
    time_t near = (time_t)((context.start ? context.start : context.now) / HG_SECOND);
    struct tm parts;
    localtime_r(&near, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    const char *rest = strptime(text, format.pattern, &parts);
    uint64_t fraction = 0;
    if (rest && *rest == '.' && format.unit == HG_SECOND)
        for (rest++; isdigit((unsigned char)*rest); rest++)
            fraction += (uint64_t)(*rest - '0') * (format.unit /= 10);
    bool has_zone = rest && *rest && format.has_date && format.unit != DAY;
    if (has_zone)
        rest = strptime(rest, "%z", &parts);
    if (!rest || *rest || parts.tm_year > LAST_YEAR || seconds_of(parts, has_zone) < 0)
        return false;
    fraction += context.is_end && format.unit ? format.unit - 1 : 0;
    if (!format.has_date && context.start)
        parts.tm_mday += (uint64_t)seconds_of(parts, false) * HG_SECOND + fraction < context.start;
    else if (!format.has_date)
        parts.tm_mday -= seconds_of(parts, false) > near;
    *moment = (uint64_t)seconds_of(parts, has_zone) * HG_SECOND + fraction;
    return true;
}

int hg_parse_moment(const char *text, struct hg_moment_context context, uint64_t *moment,
                    struct hg_error *error)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (parse_as(formats[i], text, context, moment))
            return 0;
    uint64_t ago;
    if (hg_parse_duration(text, 0, context.now, &ago, error))
        return hg_refuse(
            error,
            "'%.80s' is no time; write one like 14:05, '2027-01-02 14:05', 2027-01-02T14:05:00Z, "
            "or 2h for two hours ago",
            text);
    *moment = context.now - ago;
    return 0;
}
