/* "@SOURCE DESTINATION LOW : HIGH LOW : HIGH PROTOCOL/MASK [FLAGS/MASK]", as in l3fwd-acl and ClassBench. */
#include <string.h>

#include "base/text.h"
#include "filter/syntax.h"

enum column {
    SOURCE,
    DESTINATION,
    SPORT_LOW,
    SPORT_HIGH,
    DPORT_LOW,
    DPORT_HIGH,
    PROTOCOL,
    FLAGS,
    COLUMN_COUNT
};

static int parse_address(const char *word, struct hg_prefix *prefix, struct hg_error *error)
{
    if (hg_prefix_parse(word, HG_MASK_HOST_BITS, prefix, error))
        return -1;
    if (prefix->width == HG_MAC)
        return hg_refuse(error, "an '@' line takes IP addresses; write 'drop from %s' or 'drop to %s'", word,
                         word);
    return 0;
}

static int parse_masked(char *word, const char *name, uint64_t most, uint64_t *value, uint64_t *mask,
                        struct hg_error *error)
{
    char *slash = strchr(word, '/');
    if (!slash)
        return hg_refuse(error, "the %s '%.80s' has no mask; write it like 6/0xff, or 0/0 for any", name,
                         word);
    *slash = '\0';
    if (hg_parse_number(word, 0, most, value, error) || hg_parse_number(slash + 1, 0, most, mask, error))
        return hg_error_locate(error, "the %s", name);
    return 0;
}

static int parse_flags(struct hg_syntax *syntax, char *word, const char *origin, struct hg_error *error)
{
    uint64_t flags, mask = 0;
    if (parse_masked(word, "flags column", UINT16_MAX, &flags, &mask, error))
        return -1;
    if (mask && !syntax->flags_noticed) {
        hg_notices_add(syntax->notices, "%s: the flags column is ignored, here and on later lines", origin);
        syntax->flags_noticed = true;
    }
    return 0;
}

int hg_parse_classbench(struct hg_syntax *syntax, char *line, struct hg_rule *rule, struct hg_error *error)
{
    char *words[COLUMN_COUNT + 1], *rest = line;
    for (unsigned i = 0; i <= COLUMN_COUNT; i++)
        words[i] = strtok_r(i ? NULL : line, i < SPORT_LOW ? " \t" : " \t:", &rest);
    if (!words[PROTOCOL] || words[COLUMN_COUNT])
        return hg_refuse(error,
                         "the '@' line has too %s columns; write it like "
                         "'@10.0.0.0/8 0.0.0.0/0 0 : 65535 80 : 80 6/0xff'",
                         words[PROTOCOL] ? "many" : "few");

    for (unsigned side = HG_SOURCE; side <= HG_DESTINATION; side++) {
        char **ports = &words[SPORT_LOW + 2 * side];
        struct hg_span *span = &rule->ports[side];
        if (parse_address(words[side], &rule->ends[side].prefix, error) ||
            hg_parse_span(ports[0], ports[1], span, error))
            return -1;
        rule->conditions |= 1u << (HG_IF_FROM + side);
        if (span->low != 0 || span->high != UINT16_MAX)
            rule->conditions |= 1u << (HG_IF_SPORT + side);
    }

    uint64_t protocol = 0, mask = 0;
    if (parse_masked(words[PROTOCOL], "protocol", UINT8_MAX, &protocol, &mask, error))
        return -1;
    rule->conditions |= 1u << HG_IF_PROTO;
    rule->protocol = (uint8_t)(protocol & mask);
    rule->protocol_mask = (uint8_t)mask;
    rule->verdict |= 1;
    return words[FLAGS] ? parse_flags(syntax, words[FLAGS], rule->origin, error) : 0;
}
