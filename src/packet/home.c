#include "packet/home.h"

bool hg_home_add(struct hg_home *home, const struct hg_prefix *prefix)
{
    if (home->count == HG_MAX_HOME_PREFIXES)
        return false;
    home->prefixes[home->count++] = *prefix;

    uint8_t mask[HG_IPV6] = {0};
    for (unsigned bit = 0; bit < prefix->length; bit++)
        mask[bit / 8] |= 0x80 >> bit % 8;
    if (prefix->width == HG_IPV4) {
        struct hg_home_ipv4 *four = &home->ipv4[home->ipv4_count / 4];
        for (unsigned lane = home->ipv4_count++ % 4; lane < 4; lane++) {
            four->networks[lane] = hg_load32(prefix->bytes);
            four->masks[lane] = hg_load32(mask);
        }
    } else if (prefix->width == HG_IPV6) {
        home->ipv6[home->ipv6_count++] = (struct hg_home_ipv6){
            {hg_load64(prefix->bytes), hg_load64(prefix->bytes + 8)}, {hg_load64(mask), hg_load64(mask + 8)}};
    }
    return true;
}
