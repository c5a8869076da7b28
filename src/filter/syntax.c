#include "filter/syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <headgate/limits.h>

#include "base/files.h"
#include "base/text.h"
#include "filter/lines.h"
#include "packet/fields.h"

#define ETHERTYPE_LLDP 0x88cc
#define LAST_VLAN 4095

struct parser {
    struct hg_syntax *syntax;
    struct hg_rule *rule;
    char *rest;
    struct hg_error *error;
};

static const char *const keywords[HG_CONDITION_COUNT] = {
    "from", "to", "host", "between", "sport", "dport", "port", "proto", "vlan", "ethertype", "bpf",
};

static const char *const examples[HG_CONDITION_COUNT] = {
    "10.0.0.0/8", "10.0.0.0/8", "10.0.0.1", "10.0.0.1 and 10.0.0.2",  "53", "5000-5100", "443",
    "tcp",        "30",         "0x88cc",   "\"udp and len > 1200\"",
};

/* What a shunt rule takes in place of the conditions that it refuses. */
static const char *const for_both_directions[HG_CONDITION_COUNT] = {
    [HG_IF_FROM] = "'host' or 'between'",
    [HG_IF_TO] = "'host' or 'between'",
    [HG_IF_SPORT] = "'port'",
    [HG_IF_DPORT] = "'port'",
    [HG_IF_BPF] = "'host', 'port', 'proto' or 'vlan'",
};

/* Words from tcpdump and firewalls, for which the nearest spelling would be no help. */
static const char *const foreign_words[][2] = {
    {"src", "from"}, {"source", "from"}, {"dst", "to"},   {"destination", "to"},
    {"net", "host"}, {"ip", "host"},     {"mac", "host"}, {"list", "host list"},
};

static bool is(const char *word, const char *keyword)
{
    return word && strcasecmp(word, keyword) == 0;
}

static int parse_list(struct parser *parser, struct hg_end *end)
{
    const struct hg_syntax *syntax = parser->syntax;
    const char *name = hg_next_word(&parser->rest);
    if (!name || !*name)
        return hg_refuse(parser->error, "'list' needs a file; write it like 'list cdn.netset'");
    char *path = hg_path_beside(syntax->path, name);
    /* A drop list must not hide the site's own networks, so entries that cover them are skipped. */
    const struct hg_home *protected_home = hg_verdict_drops(parser->rule->verdict) ? syntax->home : NULL;
    int result =
        hg_lists_read(syntax->lists, path, protected_home, &end->list, syntax->notices, parser->error);
    free(path);
    return result;
}

static int parse_end(struct parser *parser, const char *word, struct hg_end *end)
{
    if (is(word, "any"))
        return 0;
    if (is(word, "list"))
        return parse_list(parser, end);
    return hg_prefix_parse(word, HG_REFUSE_HOST_BITS, &end->prefix, parser->error);
}

static int parse_between(struct parser *parser, const char *word, struct hg_end ends[2])
{
    if (parse_end(parser, word, &ends[0]))
        return -1;
    word = is(hg_next_word(&parser->rest), "and") ? hg_next_word(&parser->rest) : NULL;
    if (!word)
        return hg_refuse(parser->error, "'between' needs two ends; write it like 'between %s'",
                         examples[HG_IF_BETWEEN]);
    return parse_end(parser, word, &ends[1]);
}

int hg_parse_span(const char *low, const char *high, struct hg_span *span, struct hg_error *error)
{
    uint64_t first, last;
    if (hg_parse_number(low, 0, UINT16_MAX, &first, error) ||
        hg_parse_number(high, 0, UINT16_MAX, &last, error))
        return hg_error_locate(error, "port");
    if (first > last)
        return hg_refuse(error, "the port range %.20s to %.20s is reversed; put the lower port first", low,
                         high);
    *span = (struct hg_span){(uint16_t)first, (uint16_t)last};
    return 0;
}

static int parse_ports(char *word, struct hg_span *span, struct hg_error *error)
{
    if (strchr(word, ','))
        return hg_refuse(error, "'%.80s' has a comma; write a rule for each port, or a range like 80-90",
                         word);
    char *hyphen = *word ? strpbrk(word + 1, "-:") : NULL;
    if (hyphen)
        *hyphen = '\0';
    return hg_parse_span(word, hyphen ? hyphen + 1 : word, span, error);
}

static int parse_vlan(const char *word, struct hg_rule *rule, struct hg_error *error)
{
    uint64_t id;
    if (hg_parse_number(word, 0, LAST_VLAN, &id, error))
        return hg_error_locate(error, "vlan");
    rule->vlan = (uint16_t)id;
    return 0;
}

static int parse_ethertype(const char *word, struct hg_rule *rule, struct hg_error *error)
{
    uint64_t type;
    if (hg_parse_number(word, HG_TYPE_LEAST, UINT16_MAX, &type, error))
        return hg_refuse(error, "'%.80s' is not an EtherType; write one from 0x0600 to 0xffff, with its 0x",
                         word);
    rule->ethertype = (uint16_t)type;
    return 0;
}

static const int link_types[] = {
    [HG_LINK_ETHERNET] = DLT_EN10MB, [HG_LINK_COOKED] = DLT_LINUX_SLL, [HG_LINK_COOKED2] = DLT_LINUX_SLL2,
    [HG_LINK_RAW_IP] = DLT_RAW,      [HG_LINK_LOOPBACK] = DLT_NULL,
};

enum hg_link hg_bpf_link(enum hg_link link)
{
    return link < sizeof link_types / sizeof *link_types ? link : HG_LINK_ETHERNET;
}

bool hg_bpf_speaks_of_tags(const char *expression)
{
    static const char *const words[] = {"vlan", "mpls", "pppoes"};
    for (const char *at = expression; *at;) {
        size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_.-");
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            if (length == strlen(words[i]) && memcmp(at, words[i], length) == 0)
                return true;
        at += length ? length : 1;
    }
    return false;
}

static int parse_bpf(struct parser *parser, char *expression)
{
    /* Unquoted, "bpf udp port 53" would be read as two conditions. An empty one would match everything. */
    bool quoted = expression[-1] == '"' || expression[-1] == '\'';
    if (!quoted || !expression[strspn(expression, " \t")])
        return hg_refuse(parser->error, "'bpf' needs an expression in quotes; write it like 'bpf %s'",
                         examples[HG_IF_BPF]);
    for (char *c = expression; *c; c++)
        *c = (char)tolower((unsigned char)*c);

    parser->rule->bpf_reads_tags = hg_bpf_speaks_of_tags(expression);
    pcap_t *compiler = hg_need(pcap_open_dead(link_types[parser->syntax->link], HG_MAX_CAPTURED_FRAME));
    int result = pcap_compile(compiler, &parser->rule->bpf, expression, 1, PCAP_NETMASK_UNKNOWN);
    if (result)
        result = hg_refuse(parser->error, "bpf \"%.80s\": %s; see pcap-filter(7)", expression,
                           pcap_geterr(compiler));
    pcap_close(compiler);
    return result;
}

static int parse_value(struct parser *parser, enum hg_condition condition, char *word)
{
    struct hg_rule *rule = parser->rule;
    switch (condition) {
    case HG_IF_FROM:
    case HG_IF_TO:
    case HG_IF_HOST:
        return parse_end(parser, word, &rule->ends[condition]);
    case HG_IF_BETWEEN:
        return parse_between(parser, word, &rule->ends[condition]);
    case HG_IF_SPORT:
    case HG_IF_DPORT:
    case HG_IF_PORT:
        return parse_ports(word, &rule->ports[condition - HG_IF_SPORT], parser->error);
    case HG_IF_PROTO:
        rule->protocol_mask = UINT8_MAX;
        return hg_parse_protocol(word, &rule->protocol, parser->error);
    case HG_IF_VLAN:
        return parse_vlan(word, rule, parser->error);
    case HG_IF_ETHERTYPE:
        return parse_ethertype(word, rule, parser->error);
    default:
        return parse_bpf(parser, word);
    }
}

static bool is_address(const char *word)
{
    struct hg_prefix prefix;
    struct hg_error ignored;
    return hg_prefix_parse(word, HG_MASK_HOST_BITS, &prefix, &ignored) == 0;
}

static int refuse_condition(const char *word, struct hg_error *error)
{
    uint8_t protocol;
    if (is(word, "and") || is(word, "or") || is(word, "not"))
        return hg_refuse(
            error,
            "'%s' is not a condition; all conditions on a line must hold, so write another rule for "
            "an alternative, or an earlier one for an exception",
            word);
    if (is_address(word))
        return hg_refuse(error, "'%.80s' has no condition; put 'from', 'to' or 'host' before it", word);
    if (!isalpha((unsigned char)*word))
        return hg_refuse(error, "'%.80s' is not a condition; each takes one value, and # starts a comment",
                         word);
    if (hg_parse_protocol(word, &protocol, error) == 0)
        return hg_refuse(error, "'%s' is not a condition; did you mean 'proto %s'?", word, word);
    const char *meant = hg_nearest(word, keywords, HG_CONDITION_COUNT);
    for (size_t i = 0; i < sizeof foreign_words / sizeof *foreign_words; i++)
        if (is(word, foreign_words[i][0]))
            meant = foreign_words[i][1];
    if (meant)
        return hg_refuse(error, "'%.80s' is not a condition; did you mean '%s'?", word, meant);
    return hg_refuse(error,
                     "'%.80s' is not a condition; write from, to, host, between, sport, dport, port, proto, "
                     "vlan, ethertype or bpf",
                     word);
}

static int parse_condition(struct parser *parser, const char *word)
{
    if (is(word, "log")) {
        parser->rule->logs = true;
        return hg_next_word(&parser->rest) ? hg_refuse(parser->error, "more follows 'log'; put it last") : 0;
    }
    enum hg_condition condition = 0;
    while (condition < HG_CONDITION_COUNT && !is(word, keywords[condition]))
        condition++;
    if (condition == HG_CONDITION_COUNT)
        return refuse_condition(word, parser->error);

    const char *keyword = keywords[condition];
    if (parser->rule->shunt && for_both_directions[condition])
        return hg_refuse(parser->error,
                         "'%s' can match one direction alone, and a shunt is for both; write %s instead",
                         keyword, for_both_directions[condition]);
    if (hg_rule_has(parser->rule, condition))
        return hg_refuse(parser->error, "'%s' is given twice; write a rule for each%s", keyword,
                         condition == HG_IF_HOST ? ", or 'between A and B' for a pair" : "");
    parser->rule->conditions |= 1u << condition;
    char *value = hg_next_word(&parser->rest);
    if (!value)
        return hg_refuse(parser->error, "'%s' has no value; write it like '%s %s'", keyword, keyword,
                         examples[condition]);
    return parse_value(parser, condition, value);
}

static int refuse_action(const char *word, struct hg_error *error)
{
    static const char *const actions[] = {"drop", "pass", "shunt"};
    if (is_address(word))
        return hg_refuse(
            error,
            "'%.80s' is an address, not a rule; write 'drop host %.80s', or name a file of addresses "
            "in 'drop host list FILE'",
            word, word);
    if (*word == 'R' && is_address(word + 1))
        return hg_refuse(error, "this is one of l3fwd's routes; delete it, since what no rule drops passes");
    bool passes = is(word, "allow") || is(word, "accept") || is(word, "permit");
    const char *meant = passes ? "pass" : hg_nearest(word, actions, sizeof actions / sizeof *actions);
    if (!meant)
        return hg_refuse(
            error, "a rule starts with 'pass', 'drop', 'shunt' or '@', not '%.80s'; put one first", word);
    return hg_refuse(error,
                     "a rule starts with 'pass', 'drop', 'shunt' or '@', not '%.80s'; did you mean '%s'?",
                     word, meant);
}

static int parse_shunt(struct parser *parser)
{
    const char *word = hg_next_word(&parser->rest);
    if (is(word, "encrypted")) {
        parser->rule->shunt = HG_SHUNT_ENCRYPTED;
        return 0;
    }
    if (!is(word, "after") || !(word = hg_next_word(&parser->rest)))
        return hg_refuse(parser->error, "'shunt' needs a point at which to stop, before any condition; write "
                                        "'shunt encrypted', or 'shunt after 100' for 100 packets");
    uint64_t packets;
    if (hg_parse_count(word, 1, HG_MAX_SHUNT_AFTER, &packets, parser->error))
        return hg_error_locate(parser->error, "shunt after");
    parser->rule->shunt = (uint32_t)packets;
    return 0;
}

int hg_parse_rule(struct hg_syntax *syntax, char *line, struct hg_rule *rule, struct hg_error *error)
{
    struct parser parser = {syntax, rule, line, error};
    const char *word = hg_next_word(&parser.rest);
    if (!is(word, "drop") && !is(word, "pass") && !is(word, "shunt"))
        return refuse_action(word, error);
    if (is(word, "shunt") && parse_shunt(&parser))
        return -1;
    rule->verdict |= is(word, "drop");
    while ((word = hg_next_word(&parser.rest)))
        if (parse_condition(&parser, word))
            return -1;
    return 0;
}

static bool protocol_has_ports(const struct hg_rule *rule)
{
    for (unsigned protocol = 0; protocol <= UINT8_MAX; protocol++)
        if ((protocol & rule->protocol_mask) == rule->protocol && hg_protocol_has_ports((uint8_t)protocol))
            return true;
    return false;
}

int hg_check_rule(const struct hg_rule *rule, struct hg_error *error)
{
    const struct hg_prefix *four = hg_rule_prefix(rule, HG_IPV4), *six = hg_rule_prefix(rule, HG_IPV6);
    char texts[2][HG_PREFIX_TEXT_SIZE];
    if (four && six)
        return hg_refuse(error,
                         "%s is IPv4 and %s is IPv6, so the rule can never match; write a rule for each",
                         hg_prefix_format(four, texts[0]), hg_prefix_format(six, texts[1]));
    if (hg_rule_has_ports(rule) && !protocol_has_ports(rule))
        return hg_refuse(error,
                         "protocol %u has no ports, so the rule can never match; leave the ports out, or use "
                         "tcp, udp, udplite or sctp",
                         rule->protocol);
    if (hg_rule_needs_ip(rule) && (rule->ethertype == HG_TYPE_ARP || rule->ethertype == ETHERTYPE_LLDP))
        return hg_refuse(error,
                         "EtherType 0x%04x carries no IP, so the rule can never match; leave out its IP "
                         "addresses, protocol and ports",
                         rule->ethertype);
    if (rule->shunt == HG_SHUNT_ENCRYPTED && hg_rule_has(rule, HG_IF_PROTO) &&
        rule->protocol != IPPROTO_TCP && rule->protocol != IPPROTO_UDP)
        return hg_refuse(error,
                         "protocol %u carries no TLS, QUIC or SSH, so the rule can never shunt; write 'shunt "
                         "after 100' or 'drop' for it",
                         rule->protocol);
    struct hg_rule_variant variants[HG_MAX_VARIANTS];
    if (!hg_rule_variants(rule, variants))
        return hg_refuse(error,
                         "its addresses or ports exclude each other, so the rule can never match; write a "
                         "rule for each");
    return 0;
}
