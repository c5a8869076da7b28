#include "control/shunt_key.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include <bsd/string.h>

void hg_shunt_key_format(char key[HG_JOURNAL_KEY_SIZE], const struct hg_kept_tuple *ends, const char *group)
{
    const struct hg_tuple *tuple = &ends->tuple;
    char first[INET6_ADDRSTRLEN], second[INET6_ADDRSTRLEN];
    int family = tuple->width == HG_IPV4 ? AF_INET : AF_INET6;
    inet_ntop(family, ends->addresses, first, sizeof first);
    inet_ntop(family, ends->addresses + tuple->width, second, sizeof second);
    snprintf(key, HG_JOURNAL_KEY_SIZE, "shunt %s %s %u %u %u %s", first, second,
             tuple->has_ports ? tuple->protocol : 0, ntohl(tuple->ports) >> 16,
             ntohl(tuple->ports) & UINT16_MAX, group);
}

const char *hg_shunt_key_parse(const char *key, struct hg_kept_tuple *ends)
{
    enum { KIND, FIRST, SECOND, PROTOCOL, FIRST_PORT, SECOND_PORT, WORDS };
    char copy[HG_JOURNAL_KEY_SIZE], *rest = copy, *words[WORDS];
    strlcpy(copy, key, sizeof copy);
    for (unsigned i = 0; i < WORDS; i++)
        words[i] = strsep(&rest, " ");
    if (!rest || strcmp(words[KIND], "shunt") != 0)
        return NULL;

    int family = strchr(words[FIRST], ':') ? AF_INET6 : AF_INET;
    uint8_t protocol = (uint8_t)strtoul(words[PROTOCOL], NULL, 10);
    unsigned long ports = strtoul(words[FIRST_PORT], NULL, 10) << 16 | strtoul(words[SECOND_PORT], NULL, 10);
    *ends = (struct hg_kept_tuple){.tuple = {.ports = htonl((uint32_t)ports),
                                             .protocol = protocol,
                                             .width = family == AF_INET ? HG_IPV4 : HG_IPV6,
                                             .has_ports = protocol != 0}};
    bool valid = inet_pton(family, words[FIRST], ends->addresses) == 1 &&
                 inet_pton(family, words[SECOND], ends->addresses + ends->tuple.width) == 1;
    return valid ? key + (rest - copy) : NULL;
}
