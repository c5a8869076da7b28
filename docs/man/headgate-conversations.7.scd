headgate-conversations(7)

# NAME

headgate-conversations - how headgate keeps a conversation together through tags, tunnels and fragments

# DESCRIPTION

headgate reads each frame down to its innermost IP header, and chooses the sensor from the *--key* that it finds there. The input
port, VLAN tags, labels and tunnel ids play no part. So both directions of a connection, its fragments and the ICMP errors that
quote it reach one sensor. The hash of a key is the same on every machine and in every version.

A frame that is not IP goes by its two MAC addresses; in a capture without MACs, all such frames go to one sensor. A frame that is
cut short or malformed goes by the deepest header that could be read, and is not dropped. Ethernet padding and trailers are never
taken for headers. An IP length of 0, which segmentation offload leaves in captures, means the rest of the frame.

# WHAT IS LOOKED THROUGH

These may nest in any order. With *--tunnels outer* headgate stops at a tunnel, for rules, *--dedup* and *--decap* too.

- Tags: 802.1Q, 802.1ad, 0x9100, VN-Tag, E-Tag, PBB, LLC/SNAP, PPPoE, NSH, MACsec without encryption, Cisco's time tag, MetaData
  and FabricPath, and Arista's time stamp.
- MPLS that carries IP, or an Ethernet pseudowire with or without a control word. MPLS does not say which, so headgate takes the
  reading whose types and lengths agree best.
- IPv4 options, AH, and IPv6's hop-by-hop, routing, fragment and destination headers.
- Tunnels over IP: IPv4, IPv6 or MPLS in IP, GRE (also PPTP's and Aruba's), and ERSPAN I to III.
- Tunnels over UDP, here with their ports and their names for *--tunnel-port*: *vxlan* (4789 and 8472), *vxlan-gpe* (4790), *geneve*
  (6081), *gtp* (GTP-U, 2152), *gre* (4754), *mpls* (6635), *tzsp* (37008), *capwap* (the data channel, 5247), *l2tp* (version 2,
  1701) and *teredo* (3544).
- 802.11 data without encryption, in CAPWAP, TZSP or Aruba's GRE. Its two MAC addresses are the station and the access point.

A DNS client may happen to send from port 4789. So UDP counts as a tunnel only if the tunnel's header is valid and it carries ARP, or
an IP packet whose length fits. Under *mpls*, bare IP must end exactly where the UDP packet does, and under *teredo* one inner address
must be in 2001::/32 or link-local. Other Ethernet frames, and packets that the mirror has truncated, count only if every reserved
bit is clear, the tunnel's port is the destination, and the source port is at least 1024. They never count under *gtp*, *mpls*,
*l2tp* or *teredo*.

# THE SITE'S OWN TUNNELS

Inner headers always choose the sensor. But anyone can send a tunnel packet with any contents, so headgate trusts those headers for
nothing else unless both ends of the tunnel, and of every tunnel around it, are in *--home*. In any other tunnel, rules and *--dedup*
see the outer packet, nothing is shunted, *--decap* does nothing, and headgate's own frames are not dropped as *loop*. Drop packets
with forged home addresses at your border, because headgate cannot tell them from real ones.

*--decap* removes every tunnel of the site's own. An inner Ethernet frame is delivered with its tags. Bare IP gets the nearest outer
Ethernet header, without its tags. 802.11 data becomes an Ethernet frame with the same source and destination.

*--decap* first joins the fragments of a wrapper. If one is missing after 100 ms, or the frame would be longer than 9,216 bytes, they
are delivered as they are. Groups without *decap* get the fragments, and a fragmented inner packet stays in its fragments.

# WHAT HEADGATE COULD NOT SEE INTO

*headgatectl status* and *headgate-split* count three kinds of such frames. The totals are exact. The five commonest EtherTypes and
tunnel ends are listed, and their counts may be low if an lcore has met more than 32 of either.

- "Not IP" is normal for ARP and LLDP. Otherwise the EtherType names a header that hides IP, such as 0x88e5 for encrypted MACsec.
  "none" stands for 802.3, and for frames that are too short to tell.
- "In tunnels outside --home" lists the tunnels' ends. Add them to *--home* if they are yours.
- "Left wrapped by --decap" means such a tunnel, or a mirror that loses or truncates fragments. Each group counts its own copy.

# ICMP ERRORS

An error goes to the sensor of the packet that it quotes, while rules match its own header. This holds for ICMP types 3, 4, 5, 11 and
12 and ICMPv6 types 1 to 4, inside tunnels too. An error about a tunnel's packet follows the inner connection if it quotes that far,
and otherwise the tunnel's ends.

# FRAGMENTS

Only a datagram's first fragment holds its ports and inner headers, so the others take their sensor and their verdict from it. This
works for a tunnel's outer packet, its inner packet or both, for CAPWAP's own fragments, and for the copies of a mirror that doubles them.

- A fragment that comes before its datagram's first fragment waits up to 100 ms. Then it goes by its own addresses and counts as
  *unmatched*. A rule drops it only if the missing ports and protocol could not have changed the verdict.
- Once a first fragment has passed the rules, later fragments with its id pass too, even if the datagram seemed whole in between.
- If two first fragments of one datagram name different connections, the rest follow the later one and are not shunted.
- An id can be used again as soon as its datagram has been seen whole, or after 60 s.
- With several receive queues, a fragment inside a tunnel may fall behind the packets around it.

# LIMITS

- Up to 16 tunnels and packets quoted by ICMP errors can nest, and 4 levels of fragmentation. Beyond that, the deepest header that was
  reached decides.
- Each lcore holds 2,048 buffers of waiting fragments, and 512 of fragments to be joined. When they are full, the oldest goes on as it
  is. It remembers 16,384 datagrams, and then forgets one that has long been silent.
- Encrypted tunnels (ESP, WireGuard, encrypted MACsec), unlisted ones such as L2TPv3, and Teredo between peers on other ports go by
  their outer headers.
- An 802.11 frame that aggregates several packets goes to the sensor of the first. *--decap* leaves it wrapped, and no rule, shunt or
  *--dedup* removes it, since they would judge the other packets unseen.
- Address translation between two mirrored links makes two conversations of one.
- An IPv6 packet with a routing header goes by its present destination, not its last. Suricata and Zeek do the same under segment
  routing, and it keeps both directions of Mobile IPv6 together.
- If a first fragment is too short to hold the inner addresses, its datagram goes by the deepest header that it does hold.
- In a pseudowire without a control word, a frame that is neither IP nor ARP goes by the outer MAC addresses, or is taken for IP if
  its destination MAC begins with 4 or 6.

# SEE ALSO

*headgate*(8), *headgate-rules*(5), *headgate-split*(1)
