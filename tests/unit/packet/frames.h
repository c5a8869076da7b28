/*
 * Builds frames from text: layers separated by spaces, outermost first, with lengths and types filled in.
 *
 *   links      eth[:A>B] (MACs 02:00:00:00:00:A and B)  sll  sll2  null  hdlc  nflog  ppi:LINKTYPE
 *              radiotap  wlan:DS (QoS data and SNAP; DS is the two bits that choose the addresses)  amsdu
 *   tags       vlan:ID  qinq:ID  oldqinq:ID  vntag  etag  pbb  snap  pppoe  ppp  mpls[:LABELS]  cw
 *              ttag  cmd[:WORDS]  fabricpath  arista:BITS  nsh[:WORDS]  macsec[:TCI]
 *   network    ip:SOURCE>DESTINATION (IPv4 or IPv6)  arp
 *   after ip   options  frag:OFFSET[+][,ID] (+ for more)  hop  route  dest  ah
 *   transport  tcp:PORT>PORT[,FLAGS]  udp:PORT>PORT  udplite:PORT>PORT  sctp:PORT>PORT  icmp:TYPE  icmp6:TYPE
 *   tunnels    gre[:FLAGS]  erspan1  erspan2  erspan3  aruba:PROTOCOL
 *   after udp  vxlan  geneve  gtp[:EXTENSIONS]  gpe  tzsp  capwap[:WORDS]  l2tp[:FLAGS]
 *   bytes      data:COUNT  hex:DIGITS
 *
 * These alter what stands to their right: type:N and proto:N rename it, cut:COUNT shortens it,
 * set:OFFSET=DIGITS overwrites some of it, and trailer:DIGITS follows it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FRAME_SIZE 9216
#define FRAME_TEXT_SIZE 2048

struct frame {
    uint32_t length;
    uint8_t bytes[FRAME_SIZE];
};

/* Takes a printf format. Ends the program if the text is wrong. */
void frame_build(struct frame *frame, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Writes the text of an Ethernet header and random tags, labels and tunnels, at most depth of those, that
 * "ip:..." can follow. The tunnels' ends are in 10.0.0.0/8 and fd00::/8 if own, else in neither.
 */
void frame_random_wrappers(char text[FRAME_TEXT_SIZE], uint64_t seed, unsigned depth, bool own);
