#include "model.h"

#include <arpa/inet.h>

#include "unit.h"

static const char *const names[] = {"from", "to",    "host", "between",   "sport", "dport",
                                    "port", "proto", "vlan", "ethertype", "bpf"};
static const uint8_t protocols[] = {6, 17, 132, 0, 1}; /* the first three have ports */
static const uint16_t types[] = {0x0800, 0x86dd, 0x8100, 0x8847};

static unsigned below(struct model *model, unsigned bound)
{
    return random_below(&model->random, bound);
}

static void make_address(struct model *model, uint8_t *bytes, unsigned width)
{
    for (unsigned i = 0; i < width; i++) /* 0 and 255 first, for the edges of the address space */
        bytes[i] = i % 4 == 3 || i < 2 ? (uint8_t)(below(model, model->spread) * 255) : 0;
}

static void copy_bits(uint8_t *to, const uint8_t *from, unsigned first, unsigned end)
{
    for (unsigned bit = first; bit < end; bit++)
        to[bit / 8] ^= (to[bit / 8] ^ from[bit / 8]) & 0x80 >> bit % 8;
}

static struct hg_prefix make_prefix(struct model *model, unsigned width)
{
    unsigned bits = 8 * width,
             length = width == HG_MAC || below(model, 3) == 0 ? bits : below(model, bits + 1);
    struct hg_prefix prefix = {(uint8_t)width, (uint8_t)length, {0}};
    uint8_t address[HG_IPV6];
    make_address(model, address, width);
    copy_bits(prefix.bytes, address, 0, length);
    return prefix;
}

static unsigned make_port(struct model *model)
{
    return below(model, 2) ? (uint16_t)(below(model, model->spread) - 1) : below(model, 65536);
}

void model_start(struct model *model, uint64_t seed, unsigned spread)
{
    *model = (struct model){.random = seed, .spread = spread};
    for (unsigned list = 1; list <= MODEL_LISTS; list++) {
        char text[HG_PREFIX_TEXT_SIZE], name[] = {(char)('0' + list), '\0'};
        FILE *file = hg_need(fopen(name, "w"));
        for (unsigned i = 0; i < MODEL_ENTRIES; i++) {
            do /* shorter ones could cover home */
                model->lists[list][i] = make_prefix(model, i % 2 ? HG_IPV4 : HG_IPV6);
            while (model->lists[list][i].length <= 8);
            (void)fprintf(file, "%s ; SBL%u\n", hg_prefix_format(&model->lists[list][i], text), i);
        }
        assert_int_equal(fclose(file), 0);
    }
}

static void make_end(struct model *model, unsigned width, struct model_condition *condition, unsigned end,
                     FILE *file)
{
    char text[HG_PREFIX_TEXT_SIZE];
    unsigned kind = below(model, 16);
    if (kind == 0 && end) {
        (void)fputs("any", file);
    } else if (kind == 1 || (model->prefers_lists && kind % 2)) {
        condition->lists[end] = 1 + below(model, MODEL_LISTS);
        (void)fprintf(file, "list %u", condition->lists[end]);
    } else {
        condition->prefixes[end] = make_prefix(model, kind < 5 ? HG_MAC : width);
        (void)fputs(hg_prefix_format(&condition->prefixes[end], text), file);
    }
}

static void make_span(struct model *model, struct model_condition *condition)
{
    condition->low = make_port(model);
    condition->high = condition->low + (below(model, 2) ? below(model, 65536 - condition->low) : 0);
}

static void make_value(struct model *model, unsigned width, struct model_condition *condition, FILE *file)
{
    if (condition->word <= BETWEEN) {
        make_end(model, width, condition, 0, file);
        if (condition->word == BETWEEN && fputs(" and ", file) >= 0)
            make_end(model, width, condition, 1, file);
    } else if (condition->word <= PORT) {
        make_span(model, condition);
        (void)fprintf(file, "%u-%u", condition->low, condition->high);
    } else if (condition->word == BPF) {
        (void)fprintf(file, "\"len > %u\"", condition->low = 60 + below(model, 40));
    } else {
        condition->high = 0xff;
        condition->low = condition->word == PROTO  ? protocols[below(model, 3)]
                         : condition->word == VLAN ? below(model, model->spread)
                                                   : types[below(model, 4)];
        (void)fprintf(file, "%u", condition->low);
    }
}

static void make_classbench(struct model *model, unsigned width, struct model_rule *rule, FILE *file)
{
    char text[HG_PREFIX_TEXT_SIZE];
    (void)fputc('@', file);
    for (enum model_word word = FROM; word <= TO; word++) {
        rule->conditions[rule->count++] =
            (struct model_condition){word, .prefixes = {make_prefix(model, width)}};
        (void)fprintf(file, "%s\t", hg_prefix_format(rule->conditions[word].prefixes, text));
    }
    for (enum model_word word = SPORT; word <= DPORT; word++) {
        struct model_condition span = {word, .high = 65535};
        if (below(model, 2))
            make_span(model, &span);
        if (span.high - span.low != 65535)
            rule->conditions[rule->count++] = span;
        (void)fprintf(file, "%u : %u\t", span.low, span.high);
    }
    struct model_condition protocol = {PROTO, .low = protocols[below(model, rule->count > 2 ? 3 : 5)],
                                       .high = below(model, 2) ? 0xff : below(model, 8)};
    rule->conditions[rule->count++] = protocol;
    (void)fprintf(file, "0x%02X/0x%02X\t0x0000/0x0000\t", protocol.low, protocol.high);
}

/* Leaves out what could contradict an earlier condition, which would be refused. */
static bool may_add(const struct model_rule *rule, enum model_word word)
{
    unsigned before = 0;
    for (unsigned i = 0; i < rule->count; i++)
        before |= 1u << rule->conditions[i].word;
    if (word == HOST)
        return !(before >> FROM & 1) || !(before >> TO & 1);
    if (word == BETWEEN)
        return !before;
    return word != PORT || !(before >> SPORT & 1) || !(before >> DPORT & 1);
}

void model_make_rule(struct model *model, unsigned words, struct model_rule *rule, FILE *file)
{
    unsigned width = below(model, 3) ? HG_IPV4 : HG_IPV6;
    *rule = (struct model_rule){.classbench = words >> FROM & 1 && below(model, 5) == 0};
    rule->drops = rule->classbench || below(model, 2);
    if (rule->classbench)
        make_classbench(model, width, rule, file);
    else
        (void)fputs(rule->drops ? "drop" : "pass", file);
    while (!rule->count) {
        unsigned first = below(model, WORD_COUNT); /* so that no rule is likely to match nearly everything */
        for (enum model_word word = 0; word < WORD_COUNT; word++) {
            if (!(words >> word & 1) || (word != first && below(model, 3)) || !may_add(rule, word))
                continue;
            rule->conditions[rule->count].word = word;
            (void)fprintf(file, " %s ", names[word]);
            make_value(model, width, &rule->conditions[rule->count++], file);
        }
    }
    (void)fputc('\n', file);
}

static void aim_end(struct model *model, const struct model_condition *condition, unsigned end, size_t side,
                    struct model_packet *packet)
{
    const struct hg_prefix *prefix = &condition->prefixes[end];
    if (condition->lists[end])
        prefix = &model->lists[condition->lists[end]][below(model, MODEL_ENTRIES)];
    if (prefix->width == HG_MAC) {
        copy_bits(packet->macs + HG_MAC * (1 - side), prefix->bytes, 0, 48);
    } else if (prefix->width) {
        packet->packet.trusted.width = prefix->width;
        copy_bits(packet->addresses + side * prefix->width, prefix->bytes, 0, prefix->length);
    }
}

static void aim_at(struct model *model, const struct model_condition *condition, struct model_packet *packet,
                   uint16_t ports[2])
{
    enum model_word word = condition->word;
    unsigned side = word == TO || word == DPORT || (word != FROM && word != SPORT && below(model, 2));
    if (word <= BETWEEN) {
        aim_end(model, condition, 0, side, packet);
        aim_end(model, condition, 1, !side, packet);
    } else if (word <= PORT) { /* an edge, or just beyond it */
        unsigned beyond = below(model, 4) == 0;
        ports[side] = (uint16_t)(below(model, 2) ? condition->low - beyond : condition->high + beyond);
    } else if (word == PROTO) {
        packet->packet.trusted.protocol = (uint8_t)condition->low;
    } else if (word == VLAN) {
        packet->packet.vlans[below(model, 2)] = (uint16_t)condition->low;
    }
}

void model_make_packet(struct model *model, const struct model_rule *aim, struct model_packet *packet)
{
    struct hg_packet *parsed = &packet->packet;
    struct hg_tuple *tuple = &parsed->trusted;
    *packet = (struct model_packet){.length = 50 + below(model, 30)};
    *tuple = (struct hg_tuple){packet->addresses, .protocol = protocols[below(model, 5)],
                               .width = below(model, 2) ? HG_IPV4 : HG_IPV6,
                               .tcp_flags = (uint8_t)below(model, 256)};
    make_address(model, packet->addresses, sizeof packet->addresses);
    make_address(model, packet->macs, sizeof packet->macs);
    parsed->trusted_macs = below(model, 8) ? packet->macs : NULL;
    parsed->vlan_count = (uint8_t)below(model, below(model, 20) ? 4 : HG_MAX_TAGS + 1);
    parsed->type_count = (uint8_t)below(model, 4);
    for (unsigned i = 0; i < HG_MAX_TAGS; i++) {
        parsed->vlans[i] = (uint16_t)below(model, model->spread + 1);
        parsed->types[i] = types[below(model, 4)];
    }
    uint16_t ports[2];
    for (unsigned side = 0; side < 2; side++)
        ports[side] = (uint16_t)make_port(model);
    for (unsigned i = 0; i < aim->count; i++)
        aim_at(model, &aim->conditions[i], packet, ports);

    if (below(model, 10) == 0)
        *tuple =
            (struct hg_tuple){parsed->trusted_macs, .width = parsed->trusted_macs ? HG_MAC : HG_NO_ADDRESS};
    tuple->has_ports = tuple->protocol > 1 && below(model, 8);
    tuple->ports = tuple->has_ports ? htonl((uint32_t)ports[0] << 16 | ports[1]) : 0;
}

static bool end_matches(const struct model *model, const struct model_condition *condition, unsigned end,
                        size_t side, const struct hg_packet *packet)
{
    const struct hg_prefix *prefix = &condition->prefixes[end];
    unsigned width = packet->trusted.width;
    if (prefix->width == HG_MAC)
        return packet->trusted_macs &&
               hg_prefix_holds(prefix, packet->trusted_macs + HG_MAC * (1 - side), HG_MAC);
    if (!condition->lists[end])
        return !prefix->width || hg_prefix_holds(prefix, packet->trusted.addresses + side * width, width);
    for (unsigned i = 0; width && i < MODEL_ENTRIES; i++)
        if (hg_prefix_holds(&model->lists[condition->lists[end]][i], packet->trusted.addresses + side * width,
                            width))
            return true;
    return false;
}

static bool side_matches(const struct model *model, const struct model_condition *condition, unsigned side,
                         const struct hg_packet *packet)
{
    unsigned port = (uint16_t)(ntohl(packet->trusted.ports) >> (side ? 0 : 16));
    if (condition->word >= SPORT)
        return packet->trusted.has_ports && condition->low <= port && port <= condition->high;
    return end_matches(model, condition, 0, side, packet) && end_matches(model, condition, 1, !side, packet);
}

static bool condition_matches(const struct model *model, const struct model_condition *condition,
                              const struct model_packet *whole)
{
    const struct hg_packet *packet = &whole->packet;
    bool found = false;
    switch (condition->word) {
    case FROM:
    case SPORT:
        return side_matches(model, condition, 0, packet);
    case TO:
    case DPORT:
        return side_matches(model, condition, 1, packet);
    case PROTO:
        return (packet->trusted.width == HG_IPV4 || packet->trusted.width == HG_IPV6) &&
               !((packet->trusted.protocol ^ condition->low) & condition->high);
    case VLAN:
        for (unsigned i = 0; i < packet->vlan_count; i++)
            found |= packet->vlans[i] == condition->low;
        return found;
    case ETHERTYPE:
        for (unsigned i = 0; i < packet->type_count; i++)
            found |= packet->types[i] == condition->low;
        return found;
    case BPF:
        return whole->length > condition->low;
    default:
        return side_matches(model, condition, 0, packet) || side_matches(model, condition, 1, packet);
    }
}

bool model_matches(const struct model *model, const struct model_rule *rule,
                   const struct model_packet *packet)
{
    for (unsigned i = 0; i < rule->count; i++)
        if (!condition_matches(model, &rule->conditions[i], packet))
            return false;
    return true;
}

bool model_needs_frame(const struct model_rule *rule)
{
    for (const struct model_condition *c = rule->conditions; c < rule->conditions + rule->count; c++)
        if (c->word >= VLAN || c->prefixes[0].width == HG_MAC || c->prefixes[1].width == HG_MAC)
            return true;
    return false;
}
