#include "wire/wrap.h"

#include "wire/control_frame.h"

#define PIECE_OVERHEAD (sizeof(struct hg_wire_piece) - sizeof(struct hg_wire_ethernet))

unsigned hg_wrap_in_pieces(struct rte_mbuf *frame, const struct hg_wrapper *wrapper, unsigned mtu,
                           struct hg_piece_label label, const struct hg_pools *pools,
                           struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    const struct hg_wire_ethernet *ethernet = &wrapper->ethernet;
    struct hg_wire_piece header = {
        .control = hg_control_header(ethernet->destination, ethernet->source,
                                     rte_be_to_cpu_16(ethernet->type), HG_WIRE_PIECE, sizeof header),
        .stream = rte_cpu_to_be_16(label.stream),
        .frame = rte_cpu_to_be_16(label.frame),
        .total = rte_cpu_to_be_16(frame->data_len),
    };
    unsigned size = mtu - PIECE_OVERHEAD, count = hg_buffer_cut(pools, frame, size, pieces);
    for (unsigned i = 0; i < count; i++) {
        header.control.length = rte_cpu_to_be_16(PIECE_OVERHEAD + pieces[i]->data_len);
        header.offset = rte_cpu_to_be_16(i * size);
        memcpy(hg_buffer_prepend(pieces[i], sizeof header), &header, sizeof header);
    }
    return count;
}
