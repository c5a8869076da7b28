/* agent: frames that are too long to be wrapped whole. The outlet wraps the others itself. */
#include "sensor/sensor.h"

#define PIECE_OVERHEAD (sizeof(struct hg_wire_piece) - sizeof(struct hg_wire_ethernet))

static unsigned frame_in_pieces(struct hg_sender *sender, const struct hg_framing *framing,
                                struct rte_mbuf *frame, struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    struct hg_wire_piece header = {
        .control = {*hg_framing_header(framing), HG_WIRE_VERSION, HG_WIRE_PIECE, 0},
        .stream = rte_cpu_to_be_16(sender->stream),
        .frame = rte_cpu_to_be_16(sender->frames_cut[hg_tag_sensor(frame)]++),
        .total = rte_cpu_to_be_16(frame->data_len),
    };
    header.control.ethernet.type = rte_cpu_to_be_16(framing->ethertype + 1);

    unsigned size = framing->mtu - PIECE_OVERHEAD, count = hg_cut(&sender->pools, frame, size, pieces);
    for (unsigned i = 0; i < count; i++) {
        header.control.length = rte_cpu_to_be_16(PIECE_OVERHEAD + pieces[i]->data_len);
        header.offset = rte_cpu_to_be_16(i * size);
        memcpy(hg_buffer_prepend(pieces[i], sizeof header), &header, sizeof header);
    }
    return count;
}

const struct hg_sensor_ops hg_agent_ops = {.frame = frame_in_pieces};
