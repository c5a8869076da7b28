#include "port/packet_sender.h"

#include <sys/socket.h>

#include <linux/if_packet.h>

#include "buffer/pools.h"

int hg_packet_sender_open(struct hg_packet_sender *sender, bool uses_qdisc)
{
    int bypass = !uses_qdisc;
    sender->socket = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return sender->socket < 0
               ? -1
               : setsockopt(sender->socket, SOL_PACKET, PACKET_QDISC_BYPASS, &bypass, sizeof bypass);
}

static int send_burst(int socket, struct rte_mbuf *const frames[], unsigned count)
{
    struct iovec parts[HG_BURST];
    struct mmsghdr messages[HG_BURST];
    for (unsigned i = 0; i < count; i++) {
        parts[i] = (struct iovec){hg_bytes(frames[i]), frames[i]->data_len};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    return sendmmsg(socket, messages, count, 0);
}

unsigned hg_packet_sender_send(const struct hg_packet_sender *sender, struct rte_mbuf *const frames[],
                               unsigned count)
{
    unsigned done = 0;
    while (done < count) {
        int sent = send_burst(sender->socket, frames + done, RTE_MIN(count - done, (unsigned)HG_BURST));
        if (sent > 0) {
            done += (unsigned)sent;
            continue;
        }
        /* The first ENETDOWN may only report an outage that is over. */
        bool may_pass = errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM || errno == ENETDOWN;
        if (!may_pass || !sender->has_carrier)
            frames[done]->ol_flags |= HG_TX_REFUSED;
        break;
    }
    return done;
}
