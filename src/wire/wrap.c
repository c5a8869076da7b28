#include "wire/wrap.h"

#include "wire/control_frame.h"

#define PIECE_OVERHEAD (sizeof(struct hg_wire_piece) - sizeof(struct hg_wire_ethernet))

unsigned hg_wrap_in_pieces(struct rte_mbuf *frame, const struct hg_wrapper *wrapper, unsigned mtu,
                           struct hg_piece_label label, const struct hg_pools *pools,
                           struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    const struct hg_wire_ethernet *ethernet = &wrapper->ethernet;
    unsigned total = frame->data_len, size = mtu - PIECE_OVERHEAD;
    unsigned count = hg_buffer_cut(pools, frame, size, pieces);
    for (unsigned i = 0; i < count; i++) {
        struct hg_wire_piece *header = hg_buffer_prepend(pieces[i], sizeof *header);
        hg_write_control_header(&header->control, ethernet->destination, ethernet->source,
                                rte_be_to_cpu_16(ethernet->type), HG_WIRE_PIECE, pieces[i]->data_len);
        header->stream = rte_cpu_to_be_16(label.stream);
        header->frame = rte_cpu_to_be_16(label.frame);
        header->offset = rte_cpu_to_be_16(i * size);
        header->total = rte_cpu_to_be_16(total);
    }
    return count;
}
