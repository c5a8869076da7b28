#include "config/values.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <bsd/string.h>
#include <jansson.h>

#include "base/text.h"
#include "eal/plan.h"
#include "packet/link.h"

int hg_read_choice(const char *text, const char *const names[], size_t count, unsigned *choice,
                   struct hg_error *error)
{
    char all[256] = "";
    for (*choice = 0; *choice < count; ++*choice) {
        if (strcasecmp(text, names[*choice]) == 0)
            return 0;
        strlcat(all, *choice == 0 ? "" : *choice + 1 < count ? ", " : " or ", sizeof all);
        strlcat(all, names[*choice], sizeof all);
    }
    return hg_refuse(error, "'%.80s' is unknown; write %s", text, all);
}

int hg_read_switch(const char *text, bool *on, struct hg_error *error)
{
    static const char *const words[] = {"on", "off", "true", "false", "yes", "no"};
    unsigned word;
    if (hg_read_choice(text, words, HG_LENGTH(words), &word, error))
        return -1;
    *on = word % 2 == 0;
    return 0;
}

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

/* C0, DEL, or C1 as UTF-8 has it. */
static bool starts_with_control(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && (bytes[1] & 0xe0) == 0x80);
}

void hg_make_printable(char *text)
{
    for (char *c = text; *c; c++)
        if (starts_with_control(c))
            memset(c, '?', *c & 0x80 ? 2 : 1);
    if (!is_utf8(text))
        for (char *c = text; *c; c++)
            if (*c & 0x80)
                *c = '?';
}

int hg_check_name(const char *name, size_t longest, struct hg_error *error)
{
    if (!*name)
        return hg_refuse(error, "the name is empty; write one");
    if (strlen(name) > longest)
        return hg_refuse(error, "the name '%.80s' is too long; use at most %zu bytes", name, longest);
    if (!is_utf8(name))
        return hg_refuse(error, "the name '%s' is not UTF-8; write it in that encoding", name);
    for (const char *c = name; *c; c++)
        if (*c == ',' || starts_with_control(c))
            return hg_refuse(error, "the name '%s' holds a comma or a control character; leave it out", name);
    return 0;
}

int hg_read_port(const char *text, char port[HG_NAME_SIZE], struct hg_error *error)
{
    enum { LONGEST_DEVICE_NAME = 63 };
    uint64_t number;
    if (strpbrk(text, ", "))
        return hg_refuse(
            error, "'%.80s' is not one port; give each port by itself, and device arguments in the EAL flags",
            text);
    if (hg_check_name(text, LONGEST_DEVICE_NAME, error))
        return -1;
    if (text[strspn(text, "0123456789")] == '\0') {
        if (hg_parse_number(text, 0, HG_MAX_PORTS - 1, &number, error))
            return -1;
        snprintf(port, HG_NAME_SIZE, "%u", (unsigned)number);
    } else if (!hg_pci_name(text, port)) {
        strlcpy(port, text, HG_NAME_SIZE);
    }
    return 0;
}

int hg_read_input(const char *text, char port[HG_NAME_SIZE], uint16_t *mtu, struct hg_error *error)
{
    static const char parameter[] = ",mtu=";
    const char *given = strstr(text, parameter);
    uint64_t number = 0;
    if (given && hg_parse_number(given + strlen(parameter), HG_LEAST_MTU, HG_MAX_FRAME, &number, error))
        return hg_error_locate(error, "mtu");
    *mtu = (uint16_t)number;
    char *name = hg_need(strndup(text, given ? (size_t)(given - text) : strlen(text)));
    int result = hg_read_port(name, port, error);
    free(name);
    return result;
}

static int store(const struct hg_option *option, void *field, uint64_t value)
{
    if (option->size == sizeof(bool))
        *(bool *)field = value;
    else if (option->size == sizeof(uint16_t))
        *(uint16_t *)field = (uint16_t)value;
    else if (option->size == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)value;
    else
        *(uint64_t *)field = value;
    return 0;
}

static int read_switch(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    bool on;
    return hg_read_switch(text, &on, error) ? -1 : store(option, field, on);
}

static int read_count(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    uint64_t count;
    return hg_parse_count(text, option->least, option->most, &count, error) ? -1
                                                                            : store(option, field, count);
}

static int read_duration(const struct hg_option *option, const char *text, void *field,
                         struct hg_error *error)
{
    return hg_parse_duration(text, option->least, option->most, field, error);
}

static int read_choice(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    unsigned choice;
    return hg_read_choice(text, option->choices, option->most, &choice, error) ? -1
                                                                               : store(option, field, choice);
}

static bool is_well_known(uint16_t ethertype)
{
    /* These are the ones that the parser does not look through. */
    static const uint16_t protocols[] = {
        0x0800, 0x0806, 0x0842, 0x22ea, 0x22eb, 0x22f0, 0x22f3, 0x6003, 0x6558, 0x8035, 0x809b, 0x80f3,
        0x8137, 0x86dd, 0x8808, 0x8809, 0x8863, 0x888e, 0x8892, 0x88a2, 0x88a4, 0x88b8, 0x88b9, 0x88ba,
        0x88be, 0x88cc, 0x88f7, 0x88fb, 0x8902, 0x8906, 0x8914, 0x8915, 0x892f, 0x9000, 0x9200, 0x9300,
    };
    for (size_t i = 0; i < HG_LENGTH(protocols); i++)
        if (protocols[i] == ethertype)
            return true;
    return hg_is_link_header(ethertype);
}

/* Mirrored frames of the chosen types are dropped as loops, so a type in real use would blind the sensors. */
static int read_ethertype(const struct hg_option *option, const char *text, void *field,
                          struct hg_error *error)
{
    uint64_t type;
    if (hg_parse_number(text, 0x600, 0xfffd, &type, error))
        return hg_refuse(error, "'%.80s' is not a usable EtherType; write one from 0x0600 to 0xfffd", text);
    for (uint16_t used = (uint16_t)type; used <= (uint16_t)(type + 1); used++)
        if (is_well_known(used))
            return hg_refuse(error,
                             "headgate uses N and N+1, and real traffic uses 0x%04x; choose a free pair, "
                             "such as 0x88b5 or %s",
                             used, option->preset);
    return store(option, field, type);
}

static int read_text(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    (void)option, (void)error;
    free(*(char **)field);
    *(char **)field = hg_need(strdup(text));
    return 0;
}

static int read_endpoint(const struct hg_option *option, const char *text, void *field,
                         struct hg_error *error)
{
    char host[INET6_ADDRSTRLEN], port[6], extra;
    struct in6_addr address;
    uint64_t number;
    bool six = text[0] == '[';
    if ((six ? sscanf(text, "[%45[^]]]:%5[0-9]%c", host, port, &extra)
             : sscanf(text, "%45[^:]:%5[0-9]%c", host, port, &extra)) != 2 ||
        inet_pton(six ? AF_INET6 : AF_INET, host, &address) != 1 ||
        hg_parse_number(port, 1, UINT16_MAX, &number, error))
        return hg_refuse(error,
                         "'%.80s' is not an IP address and a port; write one like 127.0.0.1:9477, "
                         "0.0.0.0:9477 or [::1]:9477",
                         text);
    return read_text(option, text, field, error);
}

static int add_text(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    (void)option, (void)error;
    hg_strings_add(field, text);
    return 0;
}

static int add_port(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    char port[HG_NAME_SIZE];
    if (((struct hg_strings *)field)->count == option->most)
        return hg_refuse(error, "there are too many %s; give at most %u", option->alias,
                         (unsigned)option->most);
    return hg_read_port(text, port, error) ? -1 : add_text(option, port, field, error);
}

/* An input's MTU is kept beside the list of their names. */
static uint16_t *mtus_beside(const void *inputs)
{
    return ((struct hg_config *)((const char *)inputs - offsetof(struct hg_config, inputs)))->input_mtus;
}

static int add_input(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    char port[HG_NAME_SIZE] = "";
    uint16_t mtu = 0;
    if (hg_read_input(text, port, &mtu, error) || add_port(option, port, field, error))
        return -1;
    mtus_beside(field)[((struct hg_strings *)field)->count - 1] = mtu;
    return 0;
}

static int add_address(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    struct hg_prefix prefix;
    return hg_prefix_parse(text, HG_REFUSE_HOST_BITS, &prefix, error) ? -1
                                                                      : add_text(option, text, field, error);
}

static int add_home(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    (void)option;
    struct hg_prefix prefix;
    if (hg_prefix_parse(text, HG_REFUSE_HOST_BITS, &prefix, error))
        return -1;
    if (prefix.width == HG_MAC)
        return hg_refuse(error, "'%s' is a MAC address; write an IP prefix such as 10.0.0.0/8", text);
    if (!hg_home_add(field, &prefix))
        return hg_refuse(error, "there are too many prefixes; merge them into at most %d",
                         HG_MAX_HOME_PREFIXES);
    return 0;
}

static int add_tunnel_port(const struct hg_option *option, const char *text, void *field,
                           struct hg_error *error)
{
    (void)option;
    const char *equals = strchr(text, '='), *names[HG_TUNNEL_KIND_COUNT];
    if (!equals)
        return hg_refuse(error, "'%.80s' is not a kind and a port; write one like vxlan=4800", text);
    for (unsigned kind = 0; kind < HG_TUNNEL_KIND_COUNT; kind++)
        names[kind] = hg_tunnel_kind_name(kind);
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)(equals - text), text);
    unsigned kind;
    uint64_t port;
    if (hg_read_choice(name, names, HG_TUNNEL_KIND_COUNT, &kind, error) ||
        hg_parse_number(equals + 1, 1, UINT16_MAX, &port, error))
        return -1;

    struct hg_tunnel_ports *ports = field;
    for (const struct hg_tunnel_port *given = ports->all; given < ports->all + ports->count; given++)
        if (given->port == port)
            return given->kind == kind
                       ? 0
                       : hg_refuse(error, "port %u is already given to %s; give a port to one kind",
                                   given->port, names[given->kind]);
    if (ports->count == HG_MAX_TUNNEL_PORTS)
        return hg_refuse(error, "there are too many ports; give at most %d", HG_MAX_TUNNEL_PORTS);
    ports->all[ports->count++] = (struct hg_tunnel_port){(uint16_t)port, (uint16_t)kind};
    return 0;
}

/* Splits at blanks outside quotes, as a shell would, but expands nothing. */
static int add_words(const struct hg_option *option, const char *text, void *field, struct hg_error *error)
{
    (void)option;
    char *word = hg_need(malloc(strlen(text) + 1)), quote = 0;
    size_t length = 0;
    do {
        if (quote ? *text == quote : *text == '\'' || *text == '"') {
            quote = (char)(quote ^ *text);
        } else if (*text && (quote || !isspace((uint8_t)*text))) {
            word[length++] = *text;
        } else {
            word[length] = '\0';
            if (length && strcmp(word, "--") != 0 && strcmp(word, "\\") != 0)
                hg_strings_add(field, word);
            length = 0;
        }
    } while (*text++);
    free(word);
    return quote ? hg_refuse(error, "a %c quote is left open; close it", quote) : 0;
}

static bool same_text(const void *a, const void *b)
{
    const char *left = *(char *const *)a, *right = *(char *const *)b;
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static bool same_list(const void *a, const void *b)
{
    return hg_strings_equal(a, b);
}

static bool same_inputs(const void *a, const void *b)
{
    return same_list(a, b) && memcmp(mtus_beside(a), mtus_beside(b), HG_MAX_INPUTS * sizeof(uint16_t)) == 0;
}

const struct hg_value_type hg_switch_value = {.read = read_switch};
const struct hg_value_type hg_count_value = {.read = read_count};
const struct hg_value_type hg_duration_value = {.read = read_duration};
const struct hg_value_type hg_choice_value = {.read = read_choice};
const struct hg_value_type hg_ethertype_value = {.read = read_ethertype};
const struct hg_value_type hg_endpoint_value = {.read = read_endpoint, .same = same_text};
const struct hg_value_type hg_path_value = {.read = read_text, .same = same_text, .path = true};
const struct hg_value_type hg_paths_value = {.read = add_text, .same = same_list, .list = true, .path = true};
const struct hg_value_type hg_ports_value = {.read = add_port, .same = same_list, .list = true};
const struct hg_value_type hg_inputs_value = {.read = add_input, .same = same_inputs, .list = true};
const struct hg_value_type hg_addresses_value = {.read = add_address, .same = same_list, .list = true};
const struct hg_value_type hg_home_value = {.read = add_home, .list = true};
const struct hg_value_type hg_tunnel_ports_value = {.read = add_tunnel_port, .list = true};
const struct hg_value_type hg_words_value = {.read = add_words, .same = same_list, .list = true};
const struct hg_value_type hg_sensors_value = {.list = true}; /* read last, by hg_add_sensors */

bool hg_means_off(const struct hg_option *option, const char *text)
{
    struct hg_error ignored;
    bool on;
    return option->may_be_off && hg_read_switch(text, &on, &ignored) == 0 && !on;
}

int hg_option_read(const struct hg_option *option, const char *text, void *base, struct hg_error *error)
{
    void *field = (char *)base + option->offset;
    if (hg_means_off(option, text)) {
        memset(field, 0, option->size);
        return 0;
    }
    if (option->type->read(option, text, field, error) == 0)
        return 0;
    if (option->may_be_off)
        strlcat(error->text, ", or off", sizeof error->text);
    return -1;
}
