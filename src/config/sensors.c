#include "config/sensors.h"

#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bsd/string.h>
#include <rte_mempool.h>

#include <headgate/feed.h>

#include "base/files.h"
#include "base/text.h"
#include "config/values.h"

const char *const hg_sensor_kind_names[HG_SENSOR_KIND_COUNT] = {
    [HG_SENSOR_AGENT] = "agent", [HG_SENSOR_RING] = "ring",   [HG_SENSOR_SURICATA] = "suricata",
    [HG_SENSOR_TAP] = "tap",     [HG_SENSOR_VXLAN] = "vxlan", [HG_SENSOR_PORT] = "port",
    [HG_SENSOR_PCAP] = "pcap",   [HG_SENSOR_FEED] = "feed",
};

/* Suricata names its pool after the port, and DPDK must keep that whole. */
#define LONGEST_SURICATA_NAME (RTE_MEMPOOL_NAMESIZE - sizeof("mempool_" HG_SURICATA_PORT_PREFIX))

#define DEFAULT_FEED_SIZE 16000000
/* It becomes part of the names of a unit and a file. */
#define LONGEST_FEED_NAME 64

#define MIN_FILE_SIZE 1000
#define MAX_FILE_SIZE UINT64_C(1000000000000000)
#define MAX_FILES 100000

// clang-format off
enum parameter {
    NAME, WEIGHT, GROUP, OUTPUT, HEALTH, MTU, COUNT, THREADS, MAC, SRC, VNI, SIZE, FILES, PARAMETER_COUNT
};

static const char *const parameter_names[PARAMETER_COUNT] = {
    "name", "weight", "group", "output", "health", "mtu", "count", "threads", "mac", "src", "vni", "size", "files"
};
// clang-format on

/* What each kind takes beside a name, a weight and a group. */
static const unsigned parameters_of[HG_SENSOR_KIND_COUNT] = {
    [HG_SENSOR_AGENT] = 1 << OUTPUT | 1 << HEALTH | 1 << MTU,
    [HG_SENSOR_RING] = 1 << HEALTH | 1 << COUNT,
    [HG_SENSOR_SURICATA] = 1 << HEALTH | 1 << THREADS,
    [HG_SENSOR_TAP] = 1 << HEALTH,
    [HG_SENSOR_VXLAN] = 1 << OUTPUT | 1 << MTU | 1 << MAC | 1 << SRC | 1 << VNI,
    [HG_SENSOR_FEED] = 1 << COUNT | 1 << SIZE,
    [HG_SENSOR_PCAP] = 1 << SIZE | 1 << FILES,
};

/* What the sensors of one text have in common. */
struct spec {
    struct hg_sensor_config sensor;
    unsigned given; /* a bit for each parameter */
};

static char *trimmed(char *text)
{
    text += strspn(text, " \t\n");
    for (char *end = strchr(text, '\0'); end > text && strchr(" \t\n", end[-1]);)
        *--end = '\0';
    return text;
}

static int read_address(const char *text, bool mac, struct hg_prefix *address, struct hg_error *error)
{
    if (hg_prefix_parse(text, HG_REFUSE_HOST_BITS, address, error) || strchr(text, '/') ||
        (address->width == HG_MAC) != mac)
        return hg_refuse(error, "'%.80s' is not %s", text,
                         mac ? "a MAC address; write one like 02:00:00:00:01:01"
                             : "an IP address; write one like 192.0.2.1");
    return 0;
}

static int read_mac(const char *text, struct hg_prefix *address, uint8_t mac[HG_MAC], struct hg_error *error)
{
    static const uint8_t zero[HG_MAC];
    if (read_address(text, true, address, error))
        return -1;
    memcpy(mac, address->bytes, HG_MAC);
    if (mac[0] & 1 || memcmp(mac, zero, HG_MAC) == 0)
        return hg_refuse(error, "%s is a multicast or empty address; write the MAC of the receiving port",
                         text);
    return 0;
}

static int read_unsigned(const char *text, unsigned least, unsigned most, unsigned *value,
                         struct hg_error *error)
{
    uint64_t number;
    if (hg_parse_number(text, least, most, &number, error))
        return -1;
    *value = (unsigned)number;
    return 0;
}

static int read_feed_size(const char *text, uint32_t *size, struct hg_error *error)
{
    uint64_t bytes;
    if (hg_parse_count(text, HG_FEED_MIN_SIZE, HG_FEED_MAX_SIZE, &bytes, error))
        return -1;
    *size = (uint32_t)bytes;
    return 0;
}

static int read_value(struct hg_sensor_config *sensor, enum parameter parameter, const char *text,
                      struct hg_error *error)
{
    struct hg_prefix address;
    switch (parameter) {
    case NAME:
        strlcpy(sensor->family, text, sizeof sensor->family);
        return hg_check_name(text, sizeof sensor->family - 1, error);
    case WEIGHT:
        return read_unsigned(text, 1, HG_MAX_WEIGHT, &sensor->weight, error);
    case GROUP:
        strlcpy(sensor->group_name, text, sizeof sensor->group_name);
        return hg_check_name(text, sizeof sensor->group_name - 1, error);
    case SIZE:
        if (sensor->kind == HG_SENSOR_FEED)
            return read_feed_size(text, &sensor->feed_size, error);
        return hg_parse_count(text, MIN_FILE_SIZE, MAX_FILE_SIZE, &sensor->file_size, error);
    case FILES:
        return read_unsigned(text, 1, MAX_FILES, &sensor->files, error);
    case OUTPUT:
        return hg_read_port(text, sensor->output, error);
    case HEALTH:
        return hg_read_switch(text, &sensor->health, error);
    case MTU:
        return read_unsigned(text, HG_LEAST_MTU, HG_MAX_FRAME, &sensor->mtu, error);
    case COUNT:
        return read_unsigned(text, 1, HG_MAX_SENSORS, &sensor->family_size, error);
    case THREADS:
        return read_unsigned(text, 1, HG_MAX_SURICATA_THREADS, &sensor->family_size, error);
    case MAC:
        return read_mac(text, &address, sensor->mac, error);
    case SRC:
        return read_address(text, false, &sensor->local, error);
    default:
        return read_unsigned(text, 0, 0xffffff, &sensor->vni, error);
    }
}

static int read_parameter(struct spec *spec, char *text, struct hg_error *error)
{
    const char *names[PARAMETER_COUNT], *key = trimmed(strsep(&text, "="));
    enum parameter parameters[PARAMETER_COUNT];
    unsigned count = 0, choice;
    for (unsigned i = 0; i < PARAMETER_COUNT; i++)
        if (i <= GROUP || parameters_of[spec->sensor.kind] >> i & 1) {
            parameters[count] = i;
            names[count++] = parameter_names[i];
        }
    if (hg_read_choice(key, names, count, &choice, error))
        return hg_error_locate(error, "after a comma");
    if (!text)
        return hg_refuse(error, "%s has no value; write %s=VALUE", key, key);
    if (spec->given >> parameters[choice] & 1)
        return hg_refuse(error, "%s is given twice; keep one", key);
    spec->given |= 1U << parameters[choice];
    return read_value(&spec->sensor, parameters[choice], trimmed(text), error)
               ? hg_error_locate(error, "%s", key)
               : 0;
}

static int read_target(struct hg_sensor_config *sensor, const char *text, struct hg_error *error)
{
    struct hg_prefix address;
    strlcpy(sensor->target, text, sizeof sensor->target);
    switch (sensor->kind) {
    case HG_SENSOR_AGENT:
        if (read_mac(text, &address, sensor->mac, error))
            return -1;
        hg_prefix_format(&address, sensor->target);
        return 0;
    case HG_SENSOR_VXLAN:
        if (read_address(text, false, &sensor->remote, error))
            return -1;
        hg_prefix_format(&sensor->remote, sensor->target);
        sensor->mtu = 1500;
        sensor->vni = 1;
        return 0;
    case HG_SENSOR_RING:
        if (strncmp(text, "hg.", 3) == 0)
            return hg_refuse(error, "ring names that start with 'hg.' are headgate's own; choose another");
        if (strchr(text, ';'))
            return hg_refuse(error, "ipfixprobe cannot name a ring that holds a semicolon; leave it out");
        return hg_check_name(text, RTE_RING_NAMESIZE - 1, error);
    case HG_SENSOR_SURICATA:
        return hg_check_name(text, LONGEST_SURICATA_NAME, error);
    case HG_SENSOR_TAP:
        if (strpbrk(text, "/:% ") || strcmp(text, ".") == 0 || strcmp(text, "..") == 0)
            return hg_refuse(error, "the kernel takes no such interface name; leave out /, :, %% and spaces");
        return hg_check_name(text, IFNAMSIZ - 1, error);
    case HG_SENSOR_FEED:
        sensor->feed_size = DEFAULT_FEED_SIZE;
        if (text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")])
            return hg_refuse(
                error, "a feed's name is also a device's and a unit's; use letters, digits, _, . and -");
        return hg_check_name(text, LONGEST_FEED_NAME, error);
    case HG_SENSOR_PORT:
        return hg_read_port(text, sensor->target, error);
    default:
        return hg_check_name(text, sizeof sensor->target - 1, error);
    }
}

static int check_route(const struct hg_config *config, const struct spec *spec, struct hg_error *error)
{
    const struct hg_sensor_config *sensor = &spec->sensor;
    if (sensor->kind == HG_SENSOR_VXLAN && !(spec->given >> MAC & spec->given >> SRC & 1))
        return hg_refuse(
            error, "headgate has no IP stack; add ,mac=MAC for the next hop and ,src=IP for the sender");
    if (sensor->local.width != sensor->remote.width)
        return hg_refuse(error, "the target and src differ in IP version; make both IPv4 or both IPv6");
    if (parameters_of[sensor->kind] >> OUTPUT & 1 && !config->outputs.count)
        return hg_refuse(error, "there is no port to reach it through; add --output PORT");
    if (*sensor->output && !hg_strings_hold(&config->outputs, sensor->output))
        return hg_refuse(error, "output=%s is not among the outputs; add it, or spell it as --output does",
                         sensor->output);
    return 0;
}

static int read_spec(struct spec *spec, char *text, struct hg_error *error)
{
    unsigned kind;
    char *target = strsep(&text, ","), *kind_name = trimmed(strsep(&target, ":"));
    if (!target)
        return hg_refuse(error, "this is not KIND:TARGET; write one like ring:probe%s",
                         strchr(kind_name, '=') ? ", and inside [ ] put each sensor in quotes" : "");
    if (hg_read_choice(kind_name, hg_sensor_kind_names, HG_SENSOR_KIND_COUNT, &kind, error))
        return hg_error_locate(error, "the kind");
    spec->sensor.kind = kind;
    spec->sensor.health = kind != HG_SENSOR_VXLAN;
    if (read_target(&spec->sensor, trimmed(target), error))
        return -1;
    while (text)
        if (read_parameter(spec, strsep(&text, ","), error))
            return -1;

    /* A capture's path may be too long for a name. */
    const char *name = spec->sensor.target;
    if (strlen(name) >= HG_NAME_SIZE)
        name = basename(name);
    if (!(spec->given >> NAME & 1) && strlcpy(spec->sensor.family, name, HG_NAME_SIZE) >= HG_NAME_SIZE)
        return hg_refuse(error, "the target is too long to serve as a name; add ,name=NAME");
    return 0;
}

/* The identity keeps a capture's path as it was written, so that placement does not depend on the folder. */
static int name_sensor(const struct spec *spec, const char *file, struct hg_sensor_config *sensor,
                       struct hg_error *error)
{
    char number[16] = "";
    if (spec->given >> COUNT & 1 || sensor->kind == HG_SENSOR_SURICATA)
        snprintf(number, sizeof number, "%s%u", sensor->kind == HG_SENSOR_SURICATA ? "/" : "",
                 sensor->family_index);
    strlcpy(sensor->identity, hg_sensor_kind_names[sensor->kind], sizeof sensor->identity);
    strlcat(sensor->identity, ":", sizeof sensor->identity);
    strlcat(sensor->identity, sensor->target, sizeof sensor->identity);
    strlcat(sensor->identity, number, sizeof sensor->identity);

    bool alone = sensor->kind == HG_SENSOR_SURICATA && sensor->family_size == 1;
    strlcpy(sensor->name, sensor->family, sizeof sensor->name);
    if (strlcat(sensor->name, alone ? "" : number, sizeof sensor->name) >= sizeof sensor->name)
        return hg_refuse(error, "the name leaves no room for a number; shorten it");

    if (sensor->kind == HG_SENSOR_RING) {
        strlcat(sensor->target, number, sizeof sensor->target);
        return hg_check_name(sensor->target, RTE_RING_NAMESIZE - 1, error);
    }
    if (sensor->kind == HG_SENSOR_FEED)
        strlcat(sensor->target, number, sizeof sensor->target);
    char *path = hg_path_beside(sensor->kind == HG_SENSOR_PCAP ? file : NULL, sensor->target);
    size_t length = strlcpy(sensor->target, path, sizeof sensor->target);
    free(path);
    if (length >= sizeof sensor->target)
        return hg_refuse(error, "the path is too long; use at most %zu bytes", sizeof sensor->target - 1);
    return 0;
}

/* headgatectl takes any of these three for a sensor. */
static bool has_name(const struct hg_sensor_config *sensor, const char *word)
{
    return strcmp(sensor->name, word) == 0 || strcmp(sensor->family, word) == 0 ||
           strcmp(sensor->identity, word) == 0;
}

static int check_distinct(const struct hg_sensor_config *sensor, const struct hg_sensor_config *others,
                          unsigned count, struct hg_error *error)
{
    for (const struct hg_sensor_config *other = others; other < others + count; other++)
        if (other->kind == sensor->kind &&
            (strcmp(other->target, sensor->target) == 0 || strcmp(other->identity, sensor->identity) == 0))
            return hg_refuse(error, "%s is listed twice; keep one, with a weight if it should get more",
                             sensor->identity);
    const char *const words[] = {sensor->name, sensor->family, sensor->identity};
    for (const struct hg_sensor_config *other = others; other < others + count; other++)
        for (size_t i = 0; i < HG_LENGTH(words); i++)
            if (has_name(other, words[i]))
                return hg_refuse(error,
                                 "the name '%s' is taken by %s; give one of them another with ,name=NAME",
                                 words[i], other->identity);
    return 0;
}

static int expand_spec(struct hg_config *config, const struct spec *spec, const char *file,
                       struct hg_error *error)
{
    unsigned earlier = config->sensor_count;
    if (earlier + spec->sensor.family_size > HG_MAX_SENSORS)
        return hg_refuse(error, "there are too many sensors; keep at most %d, counting each ring and thread",
                         HG_MAX_SENSORS);
    for (unsigned family_index = 0; family_index < spec->sensor.family_size; family_index++) {
        struct hg_sensor_config *sensor = &config->sensors[config->sensor_count++];
        *sensor = spec->sensor;
        sensor->family_index = family_index;
        if (name_sensor(spec, file, sensor, error) || check_distinct(sensor, config->sensors, earlier, error))
            return -1;
    }
    return 0;
}

int hg_add_sensors(struct hg_config *config, const char *text, const char *file, struct hg_error *error)
{
    struct spec spec = {.sensor = {.family_size = 1, .weight = 1}};
    char *copy = hg_need(strdup(text));
    bool failed = read_spec(&spec, copy, error) || check_route(config, &spec, error) ||
                  expand_spec(config, &spec, file, error);
    free(copy);
    return failed ? hg_error_locate(error, "'%.100s'", text) : 0;
}
