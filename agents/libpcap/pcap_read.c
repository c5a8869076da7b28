/* The functions of libpcap that read from a device, or wait for it. */
#include "agents/libpcap/handle.h"

static int dispatch(struct hg_handle *handle, int limit, bool may_block, pcap_handler handler, u_char *user)
{
    if (!handle->activated)
        return hg_handle_refuse(handle, PCAP_ERROR_NOT_ACTIVATED);
    int count = hg_capture_dispatch(&handle->capture, limit, may_block, handler, user);
    return count == PCAP_ERROR ? hg_handle_fail(handle, count, handle->capture.connection.error.text) : count;
}

HG_EXPORT int pcap_dispatch(pcap_t *pcap, int limit, pcap_handler handler, u_char *user)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    return handle ? dispatch(handle, limit, !handle->capture.nonblocking, handler, user)
                  : HG_LIBPCAP(pcap_dispatch)(pcap, limit, handler, user);
}

HG_EXPORT int pcap_loop(pcap_t *pcap, int limit, pcap_handler handler, u_char *user)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle)
        return HG_LIBPCAP(pcap_loop)(pcap, limit, handler, user);
    for (;;) {
        int count = dispatch(handle, limit, true, handler, user);
        if (count < 0)
            return count;
        if (limit > 0 && (limit -= count) == 0)
            return 0;
    }
}

static void leave_in_place(u_char *user __attribute__((unused)),
                           const struct pcap_pkthdr *header __attribute__((unused)),
                           const u_char *frame __attribute__((unused)))
{
}

HG_EXPORT int pcap_next_ex(pcap_t *pcap, struct pcap_pkthdr **header, const u_char **frame)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle)
        return HG_LIBPCAP(pcap_next_ex)(pcap, header, frame);
    int count = dispatch(handle, 1, !handle->capture.nonblocking, leave_in_place, NULL);
    *header = &handle->capture.header;
    if (count > 0)
        *frame = handle->capture.frame;
    return count;
}

HG_EXPORT const u_char *pcap_next(pcap_t *pcap, struct pcap_pkthdr *header)
{
    if (!hg_handle_of(pcap))
        return HG_LIBPCAP(pcap_next)(pcap, header);
    struct pcap_pkthdr *read_header;
    const u_char *frame = NULL;
    if (pcap_next_ex(pcap, &read_header, &frame) > 0)
        *header = *read_header;
    return frame;
}

/* Programs call pcap_breakloop from signal handlers, where it is too late to look a symbol up. */
static void (*libpcap_breakloop)(pcap_t *);

__attribute__((constructor)) static void find_breakloop(void)
{
    libpcap_breakloop = HG_LIBPCAP(pcap_breakloop);
}

HG_EXPORT void pcap_breakloop(pcap_t *pcap)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle) {
        libpcap_breakloop(pcap);
        return;
    }
    handle->capture.break_requested = true;
    if (handle->activated)
        hg_feed_interrupt(&handle->capture.connection);
}

HG_EXPORT int pcap_setnonblock(pcap_t *pcap, int nonblocking, char *errbuf)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle)
        return HG_LIBPCAP(pcap_setnonblock)(pcap, nonblocking, errbuf);
    handle->capture.nonblocking = nonblocking;
    return 0;
}

HG_EXPORT int pcap_getnonblock(pcap_t *pcap, char *errbuf)
{
    const struct hg_handle *handle = hg_handle_of(pcap);
    return handle ? handle->capture.nonblocking : HG_LIBPCAP(pcap_getnonblock)(pcap, errbuf);
}

static int lend_descriptor(struct hg_handle *handle)
{
    handle->capture.selected = true;
    return handle->activated ? handle->capture.connection.selectable : -1;
}

HG_EXPORT int pcap_get_selectable_fd(pcap_t *pcap)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    return handle ? lend_descriptor(handle) : HG_LIBPCAP(pcap_get_selectable_fd)(pcap);
}

HG_EXPORT int pcap_fileno(pcap_t *pcap)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    return handle ? lend_descriptor(handle) : HG_LIBPCAP(pcap_fileno)(pcap);
}

HG_EXPORT int pcap_stats(pcap_t *pcap, struct pcap_stat *stats)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle)
        return HG_LIBPCAP(pcap_stats)(pcap, stats);
    if (!handle->activated)
        return hg_handle_refuse(handle, PCAP_ERROR_NOT_ACTIVATED);
    /* As on a Linux interface, the dropped frames also count as received. */
    uint64_t dropped = hg_feed_dropped(&handle->capture.connection);
    *stats =
        (struct pcap_stat){.ps_recv = (u_int)(handle->capture.received + dropped), .ps_drop = (u_int)dropped};
    return 0;
}
