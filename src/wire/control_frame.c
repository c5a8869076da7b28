#include "wire/control_frame.h"

#include <endian.h>
#include <stdbool.h>

#include "packet/key.h"

static bool probe_is_valid(const struct hg_wire_probe *probe, size_t length)
{
    if (length < sizeof *probe || probe->key >= HG_KEY_COUNT || probe->inner > 1 ||
        probe->home_count > HG_MAX_HOME_PREFIXES || probe->tunnel_port_count > HG_MAX_TUNNEL_PORTS ||
        length < sizeof *probe + probe->home_count * sizeof probe->home[0] +
                     probe->tunnel_port_count * sizeof(struct hg_wire_tunnel_port))
        return false;
    for (const struct hg_wire_prefix *prefix = probe->home; prefix < probe->home + probe->home_count;
         prefix++)
        if ((prefix->width != HG_IPV4 && prefix->width != HG_IPV6) || prefix->length > 8 * prefix->width)
            return false;
    return true;
}

static bool answer_is_valid(const struct hg_wire_answer *answer, size_t length)
{
    return length >= sizeof *answer && answer->state >= HG_WIRE_READY && answer->state <= HG_WIRE_STOPPING &&
           be16toh(answer->probe_length) <= HG_MAX_FRAME;
}

static bool piece_is_valid(const struct hg_wire_piece *piece, size_t length)
{
    return length > sizeof *piece && be16toh(piece->total) <= HG_MAX_FRAME &&
           be16toh(piece->offset) + length - sizeof *piece <= be16toh(piece->total);
}

enum hg_wire_type hg_control_frame_type(const uint8_t *frame, size_t length)
{
    const struct hg_wire_control *control = (const void *)frame;
    if (length < sizeof *control || control->version != HG_WIRE_VERSION)
        return 0;
    size_t declared = sizeof control->ethernet + be16toh(control->length);
    bool valid = declared <= length &&
                 ((control->type == HG_WIRE_PROBE && probe_is_valid((const void *)frame, declared)) ||
                  (control->type == HG_WIRE_ANSWER && answer_is_valid((const void *)frame, declared)) ||
                  (control->type == HG_WIRE_PIECE && piece_is_valid((const void *)frame, declared)));
    return valid ? control->type : 0;
}
