#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

struct unit {
    const char *suffix;
    uint64_t size;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit count_units[] = {{"", 1}, {"k", 1000}, {"M", 1000000}, {"G", 1000000000}, {0}};
static const struct unit time_units[] = {{"us", HG_MICROSECOND},
                                         {"ms", HG_MILLISECOND},
                                         {"s", HG_SECOND},
                                         {"m", 60 * HG_SECOND},
                                         {"h", 3600 * HG_SECOND},
                                         {"d", 86400 * HG_SECOND},
                                         {0}};

static const char *const protocol_names[256] = {
    [1] = "icmp",  [2] = "igmp",   [4] = "ipip",   [6] = "tcp",       [17] = "udp",
    [41] = "ipv6", [47] = "gre",   [50] = "esp",   [58] = "icmp6",    [89] = "ospf",
    [103] = "pim", [112] = "vrrp", [132] = "sctp", [136] = "udplite",
};

static bool parse_scaled(const char *text, const struct unit *units, uint64_t least, uint64_t most,
                         uint64_t *value)
{
    char *suffix;
    errno = 0;
    uint64_t number = strtoull(text, &suffix, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((uint8_t)text[0]) || errno)
        return false;
    while (units->suffix && strcasecmp(suffix, units->suffix) != 0)
        units++;
    if (!units->suffix || __builtin_mul_overflow(number, units->size, &number) || number < least ||
        number > most)
        return false;
    *value = number;
    return true;
}

static int parse_whole(const char *text, const struct unit *units, uint64_t least, uint64_t most,
                       uint64_t *value, struct hg_error *error)
{
    if (parse_scaled(text, units, least, most, value))
        return 0;
    return hg_refuse(error, "'%.80s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least, most);
}

int hg_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value, struct hg_error *error)
{
    return parse_whole(text, no_units, least, most, value, error);
}

int hg_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *value, struct hg_error *error)
{
    return parse_whole(text, count_units, least, most, value, error);
}

static const struct unit *largest_time_unit(uint64_t duration)
{
    const struct unit *unit = time_units;
    while (unit[1].suffix && duration && duration % unit[1].size == 0)
        unit++;
    return unit;
}

int hg_parse_duration(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                      struct hg_error *error)
{
    if (parse_scaled(text, time_units, least, most, value))
        return 0;
    const struct unit *low = largest_time_unit(least), *high = largest_time_unit(most);
    return hg_refuse(error,
                     "'%.80s' is not a duration from %" PRIu64 "%s to %" PRIu64
                     "%s; write a whole number and one of us, ms, s, m, h, d",
                     text, least / low->size, low->suffix, most / high->size, high->suffix);
}

int hg_parse_protocol(const char *text, uint8_t *protocol, struct hg_error *error)
{
    uint64_t number = 0;
    const char *name = strcasecmp(text, "icmpv6") == 0 ? "icmp6" : text;
    while (number < 256 && !(protocol_names[number] && strcasecmp(name, protocol_names[number]) == 0))
        number++;
    if (number == 256 && !parse_scaled(text, no_units, 0, 255, &number))
        return hg_refuse(error, "'%.80s' is not a protocol; write tcp, udp, icmp, icmp6, sctp or 0 to 255",
                         text);
    *protocol = (uint8_t)number;
    return 0;
}

const char *hg_protocol_name(uint8_t protocol)
{
    return protocol_names[protocol];
}

size_t hg_edit_distance(const char *word, const char *name)
{
    enum { LONGEST = 64 };
    size_t rows[3][LONGEST + 1] = {0}, length = strnlen(word, LONGEST), done = 0;
    for (size_t i = 0; i <= length; i++)
        rows[0][i] = i;
    for (; name[done]; done++) {
        size_t *row = rows[(done + 1) % 3], *last = rows[done % 3], *before_last = rows[(done + 2) % 3];
        row[0] = done + 1;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = last[i - 1] + (strncasecmp(word + i - 1, name + done, 1) != 0);
            row[i] = MIN(replaced, MIN(last[i], row[i - 1]) + 1);
            if (i > 1 && done && word[i - 1] == name[done - 1] && word[i - 2] == name[done])
                row[i] = MIN(row[i], before_last[i - 2] + 1);
        }
    }
    return rows[done % 3][length];
}

/* A slip changes at most a third of a word, or else cuts it short or spells it out. */
static bool resembles(const char *word, const char *name)
{
    size_t shorter = MIN(strlen(word), strlen(name)), longer = MAX(strlen(word), strlen(name));
    return 3 * hg_edit_distance(word, name) <= longer ||
           (shorter >= 3 && strncasecmp(word, name, shorter) == 0);
}

const char *hg_nearest(const char *word, const char *const names[], size_t count)
{
    const char *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (resembles(word, names[i]) &&
            (!best || hg_edit_distance(word, names[i]) < hg_edit_distance(word, best)))
            best = names[i];
    return best;
}
