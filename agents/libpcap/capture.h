/* Reads a feed as libpcap reads an interface: with a filter, a snap length, a timeout and a way to break off.
 */
#pragma once

#include <pcap/pcap.h>

#include "agents/libpcap/connection.h"

struct hg_capture {
    struct hg_feed_connection connection;
    unsigned snap_length;
    int timeout_ms; /* 0 or less for none */
    bool nanoseconds, nonblocking;
    bool selected; /* the program has asked for the descriptor */
    atomic_bool break_requested;
    struct bpf_program filter; /* without instructions for none */
    uint64_t received;

    /*
     * The program gets a copy of each frame. It may write to that, as it may to libpcap's buffer, and the
     * copy stays valid when the primary goes.
     */
    struct pcap_pkthdr header;
    _Alignas(64) uint8_t frame[HG_FEED_MAX_FRAME];
};

/*
 * Works like pcap_dispatch, on an open connection. After PCAP_ERROR the connection has the message. One
 * thread at a time may call it.
 */
int hg_capture_dispatch(struct hg_capture *capture, int limit, bool may_block, pcap_handler handler,
                        u_char *user);
