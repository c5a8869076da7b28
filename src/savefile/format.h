/* The numbers of the pcap and pcapng formats that libpcap does not export. */
#pragma once

#define HG_PCAP_MICROSECONDS 0xa1b2c3d4
#define HG_PCAP_NANOSECONDS 0xa1b23c4d

enum hg_pcapng_block {
    HG_PCAPNG_INTERFACE = 1,
    HG_PCAPNG_OLD_PACKET = 2,
    HG_PCAPNG_SIMPLE_PACKET = 3,
    HG_PCAPNG_PACKET = 6,
    HG_PCAPNG_SECTION = 0x0a0d0d0a,
};

#define HG_PCAPNG_BYTE_ORDER 0x1a2b3c4d
#define HG_PCAPNG_TIME_RESOLUTION 9 /* an option of an interface */
#define HG_PCAPNG_COMMENT 1         /* an option of any block */
