#include "base/prefix.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool parse_mac(const char *text, uint8_t *bytes)
{
    if (strlen(text) != 17 || !strchr(":-", text[2]))
        return false;
    for (size_t i = 0; i < HG_MAC; i++) {
        const char *pair = text + 3 * i;
        if (!isxdigit((uint8_t)pair[0]) || !isxdigit((uint8_t)pair[1]) || (i < 5 && pair[2] != text[2]))
            return false;
        bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return true;
}

static void clear_host_bits(struct hg_prefix *prefix)
{
    unsigned whole = prefix->length / 8;
    if (whole == sizeof prefix->bytes)
        return;
    prefix->bytes[whole] &= (uint8_t)(0xff00 >> prefix->length % 8);
    memset(prefix->bytes + whole + 1, 0, sizeof prefix->bytes - whole - 1);
}

int hg_prefix_parse(const char *text, enum hg_host_bits host_bits, struct hg_prefix *prefix,
                    struct hg_error *error)
{
    char address[INET6_ADDRSTRLEN] = "";
    const char *slash = strchrnul(text, '/');
    if ((size_t)(slash - text) < sizeof address)
        memcpy(address, text, (size_t)(slash - text));

    *prefix = (struct hg_prefix){0};
    if (inet_pton(AF_INET, address, prefix->bytes) == 1)
        prefix->width = HG_IPV4;
    else if (inet_pton(AF_INET6, address, prefix->bytes) == 1)
        prefix->width = HG_IPV6;
    else if (parse_mac(text, prefix->bytes))
        prefix->width = HG_MAC;
    else
        return hg_refuse(error,
                         "'%.80s' is not an address; write one like 10.0.0.1, 10.0.0.0/8, 2001:db8::/32 or "
                         "02:00:00:00:00:01",
                         text);

    uint64_t length = UINT64_C(8) * prefix->width;
    if (*slash && hg_parse_number(slash + 1, 0, length, &length, error))
        return hg_error_locate(error, "the prefix length of '%.80s'", text);
    prefix->length = (uint8_t)length;

    struct hg_prefix written = *prefix;
    clear_host_bits(prefix);
    if (host_bits == HG_REFUSE_HOST_BITS && memcmp(&written, prefix, sizeof written) != 0) {
        char network[HG_PREFIX_TEXT_SIZE];
        return hg_refuse(error, "'%.80s' has host bits set; write %s for the network or %s for the host",
                         text, hg_prefix_format(prefix, network), address);
    }
    return 0;
}

const char *hg_prefix_format(const struct hg_prefix *prefix, char text[HG_PREFIX_TEXT_SIZE])
{
    const uint8_t *b = prefix->bytes;
    if (prefix->width == HG_MAC)
        snprintf(text, HG_PREFIX_TEXT_SIZE, "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3], b[4],
                 b[5]);
    else
        inet_ntop(prefix->width == HG_IPV6 ? AF_INET6 : AF_INET, b, text, HG_PREFIX_TEXT_SIZE);
    size_t used = strlen(text);
    if (prefix->length != 8 * prefix->width)
        snprintf(text + used, HG_PREFIX_TEXT_SIZE - used, "/%u", prefix->length);
    return text;
}

struct hg_prefix hg_prefix_of(const uint8_t *address, unsigned width)
{
    struct hg_prefix prefix = {.width = (uint8_t)width, .length = (uint8_t)(8 * width)};
    memcpy(prefix.bytes, address, width);
    return prefix;
}

bool hg_prefix_holds(const struct hg_prefix *prefix, const uint8_t *address, unsigned width)
{
    unsigned whole = prefix->length / 8, rest = prefix->length % 8;
    return width == prefix->width && memcmp(address, prefix->bytes, whole) == 0 &&
           (!rest || !((address[whole] ^ prefix->bytes[whole]) >> (8 - rest)));
}

bool hg_prefix_covers(const struct hg_prefix *outer, const struct hg_prefix *inner)
{
    return outer->length <= inner->length && hg_prefix_holds(outer, inner->bytes, inner->width);
}
