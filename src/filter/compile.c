/*
 * Compiles a rule set: bpf rules go into one chain, and the rest into tables. Rules that name lists have
 * tables of their own for each group.
 */
#include <malloc.h>

#include <rte_byteorder.h>

#include "filter/grow.h"
#include "filter/set.h"

/* Up to this many rules of one group are tried in turn, which is as quick as a table. */
#define FEW_RULES 8

static void put_prefix(struct hg_row *row, size_t offset, const struct hg_prefix *prefix)
{
    uint8_t *mask = (uint8_t *)row->mask + offset;
    memcpy((uint8_t *)row->value + offset, prefix->bytes, prefix->width);
    for (unsigned bit = 0; bit < prefix->length; bit += 8)
        mask[bit / 8] = (uint8_t)(0xff00 >> RTE_MIN(prefix->length - bit, 8u));
}

static uint32_t shared_bits(struct hg_span span)
{
    return (uint16_t)(UINT32_MAX << rte_fls_u32(span.low ^ span.high));
}

static void put_head(struct hg_row *row, const struct hg_rule *rule, const struct hg_rule_variant *variant)
{
    const struct hg_span *ports = variant->ports;
    uint8_t flags =
        (hg_rule_has_ports(rule) ? HG_HAS_PORTS : 0) | (hg_rule_prefix(rule, HG_MAC) ? HG_HAS_MACS : 0);
    if (hg_rule_needs_frame(rule) && hg_rule_needs_ip(rule))
        flags |= HG_HAS_IP;
    uint32_t low = (uint32_t)ports[HG_SOURCE].low << 16 | ports[HG_DESTINATION].low;
    uint32_t shared = shared_bits(ports[HG_SOURCE]) << 16 | shared_bits(ports[HG_DESTINATION]);
    row->value[0] = hg_key_head(rte_cpu_to_be_32(low & shared), rule->protocol, flags);
    row->mask[0] = hg_key_head(rte_cpu_to_be_32(shared), rule->protocol_mask, flags);
}

static void put_link(struct hg_row *row, const struct hg_rule *rule, const struct hg_rule_variant *variant)
{
    put_prefix(row, sizeof *row->value, &variant->macs[HG_DESTINATION]);
    put_prefix(row, sizeof *row->value + HG_MAC, &variant->macs[HG_SOURCE]);
    row->value[HG_LINK_WORDS] |= hg_key_tags(rule->vlan, rule->ethertype);
    row->mask[HG_LINK_WORDS] |= hg_key_tags(hg_rule_has(rule, HG_IF_VLAN) ? UINT16_MAX : 0,
                                            hg_rule_has(rule, HG_IF_ETHERTYPE) ? UINT16_MAX : 0);
}

static struct hg_row make_row(const struct hg_rule *rule, const struct hg_rule_variant *variant,
                              bool for_frames, unsigned width)
{
    struct hg_row row = {.ports = {variant->ports[HG_SOURCE], variant->ports[HG_DESTINATION]},
                         .verdict = rule->verdict};
    size_t addresses = sizeof *row.value * hg_key_words(for_frames, HG_NO_ADDRESS);
    put_head(&row, rule, variant);
    if (for_frames)
        put_link(&row, rule, variant);
    put_prefix(&row, addresses, &variant->ips[HG_SOURCE]);
    put_prefix(&row, addresses + width, &variant->ips[HG_DESTINATION]);
    return row;
}

static bool belongs_in(const struct hg_rule *rule, bool for_frames, enum hg_width width)
{
    if (hg_rule_has(rule, HG_IF_BPF) || hg_rule_needs_frame(rule) != for_frames)
        return false;
    if (hg_rule_prefix(rule, HG_IPV4) || hg_rule_prefix(rule, HG_IPV6))
        return width != HG_NO_ADDRESS && hg_rule_prefix(rule, width);
    /* A tuple is looked up in just one table, so a rule for any address goes in those of both versions. */
    return for_frames == (width == HG_NO_ADDRESS);
}

/* Builds one family's table from those variants of the group's rules that require just the group's lists. */
static int build_table(struct hg_rule_table *table, const struct hg_list_group *group, enum hg_width width,
                       int socket, struct hg_error *error)
{
    struct hg_row *rows = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < group->rule_count; i++) {
        const struct hg_rule *rule = group->rules[i];
        struct hg_rule_variant variants[HG_MAX_VARIANTS];
        unsigned variant_count =
            belongs_in(rule, group->for_frames, width) ? hg_rule_variants(rule, variants) : 0;
        for (unsigned variant = 0; variant < variant_count; variant++) {
            if (memcmp(&variants[variant].lists, &group->lists, sizeof group->lists) != 0)
                continue;
            rows = hg_grow(rows, count, sizeof *rows);
            rows[count++] = make_row(rule, &variants[variant], group->for_frames, width);
        }
    }
    int result = hg_table_build(table, hg_key_words(group->for_frames, width), rows, count, socket, error);
    free(rows);
    return result;
}

static int build_tables(struct hg_rule_table tables[HG_FAMILY_COUNT], const struct hg_list_group *group,
                        int socket, struct hg_error *error)
{
    for (unsigned family = 0; family < HG_FAMILY_COUNT; family++)
        if (build_table(&tables[family], group, hg_families[family], socket, error))
            return -1;
    return 0;
}

static int build_tables_without_lists(struct hg_rules *rules, bool for_frames, int socket,
                                      struct hg_error *error)
{
    struct hg_list_group all = {.for_frames = for_frames,
                                .rule_count = hg_verdict_rule(rules->last_verdict),
                                .rules = hg_need(calloc(rules->count + 1, sizeof(struct hg_rule *)))};
    for (uint32_t i = 0; i < all.rule_count; i++)
        all.rules[i] = &rules->all[i];
    int result = build_tables(rules->tables[for_frames], &all, socket, error);
    free(all.rules);
    return result;
}

static int build_tables_with_lists(struct hg_rules *rules, int socket, struct hg_error *error)
{
    for (size_t i = 0; i < rules->list_group_count; i++) {
        struct hg_list_group *group = &rules->list_groups[i];
        if (group->rule_count <= FEW_RULES)
            continue;
        group->tables = hg_need(calloc(HG_FAMILY_COUNT, sizeof *group->tables));
        if (build_tables(group->tables, group, socket, error))
            return -1;
    }
    return 0;
}

/*
 * Marks the rarest value that a frame must have to match this rule: its MAC, else its VLAN, else its
 * EtherType. Frames with no marked value skip the tables.
 */
static void mark(struct hg_rules *rules, const struct hg_rule *rule)
{
    const struct hg_prefix *mac = hg_rule_prefix(rule, HG_MAC);
    enum hg_mark kind = HG_MARK_TYPE;
    uint16_t value = rule->ethertype;
    if (mac) {
        kind = HG_MARK_MAC;
        value = hg_load16(mac->bytes + HG_MAC - 2);
    } else if (hg_rule_has(rule, HG_IF_VLAN)) {
        kind = HG_MARK_VLAN;
        value = rule->vlan;
    }
    if (!rules->marks)
        rules->marks = hg_need(calloc(UINT16_MAX + 1, sizeof *rules->marks));
    rules->marks[value] |= kind;
    rules->all_marks |= kind;
    rules->use_vlans |= hg_rule_has(rule, HG_IF_VLAN);
    rules->use_types |= hg_rule_has(rule, HG_IF_ETHERTYPE);
}

static void chain_and_mark_rules(struct hg_rules *rules)
{
    for (uint32_t i = hg_verdict_rule(rules->last_verdict); i-- > 0;) {
        struct hg_rule *rule = &rules->all[i];
        if (hg_rule_has(rule, HG_IF_BPF)) {
            rule->next = rules->first_bpf;
            rules->first_bpf = rule;
            rules->bpf_uses_lists |= hg_rule_list(rule) != 0;
        } else if (hg_rule_needs_frame(rule)) {
            mark(rules, rule);
        }
    }
}

int hg_rules_compile(struct hg_rules *rules, int socket, struct hg_error *error)
{
    hg_rules_free_tables(rules);
    chain_and_mark_rules(rules);
    hg_rules_group_by_lists(rules);
    int result = build_tables_without_lists(rules, false, socket, error) ||
                 build_tables_without_lists(rules, true, socket, error) ||
                 build_tables_with_lists(rules, socket, error);
    if (result)
        hg_rules_free_tables(rules);
    malloc_trim(0); /* rte_acl's scratch memory would otherwise stay with the process */
    return -result;
}

static void free_tables(struct hg_rule_table *tables)
{
    for (unsigned family = 0; tables && family < HG_FAMILY_COUNT; family++)
        hg_table_free(&tables[family]);
}

void hg_rules_free_tables(struct hg_rules *rules)
{
    free_tables(rules->tables[false]);
    free_tables(rules->tables[true]);
    for (size_t i = 0; i < rules->list_group_count; i++) {
        free_tables(rules->list_groups[i].tables);
        free(rules->list_groups[i].tables);
        free(rules->list_groups[i].rules);
    }
    free(rules->list_groups);
    free(rules->by_list);
    free(rules->marks);
    rules->list_groups = NULL;
    rules->list_group_count = 0;
    rules->by_list = NULL;
    rules->marks = NULL;
    rules->first_bpf = NULL;
}
