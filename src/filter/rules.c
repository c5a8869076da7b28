/* Reads a rule set. */
#include <string.h>

#include "base/hash.h"
#include "filter/grow.h"
#include "filter/lines.h"
#include "filter/set.h"
#include "filter/syntax.h"

struct reader {
    struct hg_rules *rules;
    struct hg_syntax syntax;
};

/* Returns a rule that passes everything, or NULL. */
static struct hg_rule *add_rule(struct hg_rules *rules, const char *text, const char *origin,
                                struct hg_error *error)
{
    if (rules->count == HG_MAX_RULES) {
        hg_error_set(
            error, HG_BAD_USAGE,
            "there are more than %d rules; move plain addresses to a file named by 'drop host list FILE'",
            HG_MAX_RULES);
        return NULL;
    }
    rules->all = hg_grow(rules->all, rules->count, sizeof *rules->all);
    struct hg_rule *rule = &rules->all[rules->count];
    *rule = (struct hg_rule){
        .text = hg_need(strdup(text)),
        .origin = hg_need(strdup(origin)),
        .verdict = hg_pass_verdict(rules->count++),
        .ports = {HG_ANY_PORT, HG_ANY_PORT, HG_ANY_PORT},
    };
    return rule;
}

static int add_addresses(struct hg_rules *rules, enum hg_condition condition, char *const addresses[],
                         size_t count, struct hg_error *error)
{
    const char *option = condition == HG_IF_FROM ? "-F" : "-T";
    for (size_t i = 0; i < count; i++) {
        char text[sizeof "drop from " + HG_PREFIX_TEXT_SIZE];
        (void)snprintf(text, sizeof text, "drop %s %s", condition == HG_IF_FROM ? "from" : "to",
                       addresses[i]);
        struct hg_rule *rule = add_rule(rules, text, option, error);
        if (!rule || hg_prefix_parse(addresses[i], HG_REFUSE_HOST_BITS, &rule->ends[condition].prefix, error))
            return hg_error_locate(error, "%s", option);
        rule->conditions = 1u << condition;
        rule->verdict |= 1;
    }
    return 0;
}

static int add_line(void *context, char *line, unsigned number, bool ends_file __attribute__((unused)),
                    struct hg_error *error)
{
    struct reader *reader = context;
    char origin[PATH_MAX + sizeof ":4294967295"];
    (void)snprintf(origin, sizeof origin, "%s:%u", reader->syntax.path, number);
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    struct hg_rule *rule = add_rule(reader->rules, line, origin, error);
    if (!rule || (*line == '@' ? hg_parse_classbench(&reader->syntax, line + 1, rule, error)
                               : hg_parse_rule(&reader->syntax, line, rule, error)))
        return -1;
    return hg_check_rule(rule, error);
}

static int add_sources(struct hg_rules *rules, const struct hg_rule_sources *sources, struct hg_error *error)
{
    if (add_addresses(rules, HG_IF_FROM, sources->from, sources->from_count, error) ||
        add_addresses(rules, HG_IF_TO, sources->to, sources->to_count, error))
        return -1;
    for (size_t i = 0; i < sources->file_count; i++) {
        struct reader reader = {
            rules,
            {sources->files[i], sources->home, rules->bpf_link, &rules->lists, &rules->notices, false}};
        if (hg_read_lines(sources->files[i], "#", add_line, &reader, error))
            return -1;
    }
    return 0;
}

static bool reads_protocol(const struct hg_rule *rule)
{
    return hg_rule_has(rule, HG_IF_PROTO) || hg_rule_has(rule, HG_IF_BPF);
}

/*
 * Finds the last rule that a packet can reach, and whether any rule up to it needs the frame. It also finds
 * the first pass rule that reads ports or the protocol, which a later fragment alone cannot be tested
 * against.
 */
static void analyse_rules(struct hg_rules *rules)
{
    rules->last_verdict = rules->first_pass_by_transport = hg_pass_verdict(rules->count);
    for (uint32_t i = 0; i < rules->count; i++) {
        const struct hg_rule *rule = &rules->all[i];
        if (!hg_verdict_drops(rule->verdict) && (hg_rule_has_ports(rule) || reads_protocol(rule)) &&
            rule->verdict < rules->first_pass_by_transport)
            rules->first_pass_by_transport = rule->verdict;
        if (hg_rule_needs_frame(rule)) {
            rules->need_frames = true;
        } else if (!hg_rule_needs_ip(rule)) { /* so it has no condition at all */
            rules->last_verdict = rule->verdict;
            if (i + 1 < rules->count)
                hg_notices_add(&rules->notices,
                               "%s: '%.80s' matches everything, so no rule from %s on is reached",
                               rule->origin, rule->text, rule[1].origin);
            return;
        }
    }
}

static void list_shunts(struct hg_rules *rules)
{
    uint32_t *by_rule = NULL;
    for (uint32_t i = 0; i < rules->count; i++) {
        uint32_t shunt = rules->all[i].shunt;
        if (!shunt)
            continue;
        if (!by_rule)
            by_rule = hg_need(calloc(rules->count + 1, sizeof *by_rule));
        by_rule[i] = shunt;
        if (shunt == HG_SHUNT_ENCRYPTED && rules->shunts.encrypted_count++ == 0)
            rules->shunts.first_encrypted = hg_pass_verdict(i);
        rules->shunts.has_after |= shunt != HG_SHUNT_ENCRYPTED;
    }
    rules->shunts.by_rule = by_rule;
}

static void list_logs(struct hg_rules *rules)
{
    for (uint32_t i = 0; i < rules->count; i++) {
        if (!rules->all[i].logs)
            continue;
        rules->logs = rules->logs ? rules->logs : hg_need(calloc(rules->count + 1, sizeof *rules->logs));
        rules->logs[i] = true;
    }
}

/* Call it before the lists are closed. The order of a list's entries does not matter, so they are summed. */
static uint64_t checksum_of(const struct hg_rules *rules)
{
    uint64_t sum = HG_GOLDEN;
    for (uint32_t i = 0; i < rules->count; i++) {
        for (const char *c = rules->all[i].text; *c; c++)
            sum = (sum ^ (uint8_t)*c) * HG_GOLDEN;
        sum = hg_scramble(sum);
    }
    for (unsigned six = 0; six < 2; six++) {
        for (size_t i = 0; i < rules->lists.entry_counts[six]; i++) {
            const struct hg_entry *entry = &rules->lists.entries[six][i];
            uint64_t start = hg_scramble((uint64_t)(entry->start >> 64)) ^ (uint64_t)entry->start;
            sum += hg_scramble(hg_scramble(start) ^ ((uint64_t)entry->list << 16 | six << 8 | entry->length));
        }
    }
    return sum;
}

struct hg_rules *hg_rules_read(const struct hg_rule_sources *sources, struct hg_error *error)
{
    struct hg_rules *rules = hg_need(calloc(1, sizeof *rules));
    rules->bpf_link = hg_bpf_link(sources->link);
    if (add_sources(rules, sources, error)) {
        hg_rules_free(rules);
        return NULL;
    }
    analyse_rules(rules);
    list_shunts(rules);
    list_logs(rules);
    rules->checksum = checksum_of(rules);
    hg_lists_close(&rules->lists);
    hg_notices_close(&rules->notices);
    return rules;
}

void hg_rules_free(struct hg_rules *rules)
{
    if (!rules)
        return;
    hg_rules_free_tables(rules);
    for (uint32_t i = 0; i < rules->count; i++) {
        free(rules->all[i].text);
        free(rules->all[i].origin);
        pcap_freecode(&rules->all[i].bpf);
    }
    free(rules->all);
    free((void *)rules->shunts.by_rule);
    free(rules->logs);
    hg_lists_free(&rules->lists);
    hg_notices_free(&rules->notices);
    free(rules);
}

bool hg_rules_drop_without_headers(const struct hg_rules *rules, uint32_t verdict, unsigned width)
{
    /* An IPv6 host believes only the first fragment about the protocol. */
    return hg_verdict_drops(verdict) && verdict < rules->first_pass_by_transport &&
           !(width == HG_IPV6 && reads_protocol(&rules->all[hg_verdict_rule(verdict)]));
}

uint32_t hg_rules_count(const struct hg_rules *rules)
{
    return rules->count;
}

const char *hg_rule_action(const struct hg_rules *rules, uint32_t index)
{
    const struct hg_rule *rule = &rules->all[index];
    return rule->shunt ? "shunt" : hg_verdict_drops(rule->verdict) ? "drop" : "pass";
}

struct hg_rule_shunts hg_rules_shunts(const struct hg_rules *rules)
{
    return rules->shunts;
}

const char *hg_rule_text(const struct hg_rules *rules, uint32_t index)
{
    return rules->all[index].text;
}

const char *hg_rule_origin(const struct hg_rules *rules, uint32_t index)
{
    return rules->all[index].origin;
}

const bool *hg_rules_logs(const struct hg_rules *rules)
{
    return rules->logs;
}

uint64_t hg_rules_checksum(const struct hg_rules *rules)
{
    return rules->checksum;
}

const char *hg_rules_notice(const struct hg_rules *rules, size_t index)
{
    return index <= HG_MAX_NOTICES ? rules->notices.texts[index] : NULL;
}

bool hg_rules_need_frames(const struct hg_rules *rules)
{
    return rules->need_frames;
}
