headgate-inputs(7)

# NAME

headgate-inputs - kernel interfaces, the order of frames, and their time of arrival

# KERNEL INTERFACES

*--input*, *--output* and *port:* take the name of any Ethernet interface. It stays with the kernel and keeps its addresses, and
headgate needs CAP_NET_RAW. An input reads both directions in promiscuous mode, as tcpdump does. It never reads what headgate itself
sends, so one interface can be both an input and an output.

- Frames of up to 9,216 bytes arrive whole if the interface's MTU lets them in, and the log names a NIC whose MTU is below 9,000.
  Fragments arrive as they are.
- A VLAN tag that the NIC or the kernel took off is put back.
- TCP, UDP and GRE checksums that the kernel left to a NIC are filled in. Wrong checksums stay wrong.
- TCP segments that GRO, GSO or LRO has joined are cut to the MTU again, inside tunnels too. If you need the original boundaries, run
  *ethtool -K eth1 gro off lro off*.
- UDP that GSO or GRO has joined, as QUIC servers send it, is cut into the datagrams that were sent. That needs Linux 6.2.
  With an older kernel it arrives as one datagram, or is *oversize*; turn off *gro* on the input and *tx-udp-segmentation* where it is
  sent. A joined frame of up to about 1,900 bytes also stays whole if it is in a tunnel that has no UDP checksum.
- *missed* counts the frames that found the kernel's receive ring full, the NIC's *rx_length_errors* and *rx_crc_errors*, and its
  overruns. Those are the highest of *rx_missed_errors*, *rx_fifo_errors*, *rx_over_errors*, and the count that mlx5, i40e, ice, iavf,
  ixgbe, vmxnet3 and ena keep elsewhere, mostly in *ethtool -S*. The NIC's counts are up to 0.2 s old.
- An interface that is down at the start, or is removed and made again, is read within 0.1 s of its return.
- A frame that is too long to send, or finds no carrier, counts as *send_failed*.

An input's ring holds about 16,400 frames in 31 MB. A frame of over about 1,900 bytes waits in the socket's queue instead, which holds 32 MB if
headgate has CAP_NET_ADMIN or *net.core.rmem_max* is at least 16777216, as the packaged units see to. Polling slows the kernel, so
an lcore that has emptied its rings sleeps for at least 50 µs, unless it is set to spin.

After a stall, that ring may hold more than a sensor's queue. headgate then leaves frames in it for up to 5 ms at a time, and for
0.1 s in all, while the reader of a ring, a tap or a file catches up. If the only sensor is a file, it waits as long as that takes.
It does not wait when the kernel's ring is nearly full.

With several RX lcores, the kernel spreads TCP over up to 16 rings by its addresses. Everything else goes to the first ring, so that
both directions and all fragments of a tunnelled mirror stay in order. The workers still share all of it. Several interfaces are all
read by one lcore, unless you give *--rx-lcores*.

DPDK's spelling, *--vdev net_af_packet0,iface=eth1*, makes a numbered port that behaves in the same way. Its *qpairs* is how many
lcores may read or send, from 1 (the default) to 16, and *framecnt* is the number of frames in each ring. With *qdisc_bypass=0* it
sends through the qdisc, where other readers of the interface see the frames. *framesz* and *blocksz* are ignored.

# ORDER ACROSS INPUTS

With several inputs, headgate restores the order of each connection. If all inputs are kernel interfaces, or ports of one card that
stamps frames, it first merges all frames by their time stamps. In every case these rules apply, through tags and tunnels:

- A TCP segment waits for the data that it acknowledges, and a server's first data waits for the handshake's last ACK.
- A DNS answer over UDP waits for its query.
- The frames of one direction never change places, and no connection waits for another.

Without time stamps, two segments of which neither acknowledges the other may change places, but the wire could have had that order
too. Other frames change places by at most the 20 µs at which an idle lcore polls, as long as it keeps up. Under load, an input
that is ahead pauses for up to four bursts while the others catch up.

A frame gives up waiting once every input has been read to 7 ms past its arrival. With a dead leg or one-way traffic, frames
that acknowledge something new are therefore 7 to 9 ms late. Each RX lcore holds at most 4,096 frames, and remembers up to 524,288
connections in 9 MB. When it is three quarters full, a connection that it does not remember passes unordered unless the frame is a
SYN-ACK, and so does one whose last wait was in vain. When it is full, the oldest frame goes on.

One lcore must read both legs of a connection. So several lcores read only if all inputs have the same driver and number of queues.
If a label or tag hides a frame's addresses from the input, as when only one leg has MPLS, the frame is passed to the lcore that reads
those addresses. So is a frame in a tunnel of the site's own that a NIC has delivered in only one direction, from its 256th frame on.
Legs in different tunnels need *--rx-lcores 1* if those tunnels are fragmented, and so do legs with different wrappers on a NIC that
hashes ports.

The order holds all the way to the sensor, provided that the network to an agent keeps the order between two MAC addresses, as switches do.

# ARRIVAL TIME

A frame is stamped by the kernel or by a NIC that can, or else when headgate reads it. *pcap:* and *feed:* sensors and ipfixprobe get
that time, however late they read, while Suricata on a *suricata:* sensor takes its own. Files and feeds also get the original length
of a frame that *--snaplen* cut. Neither value travels to an agent, which stamps frames again and knows only of its own cutting.

# SEE ALSO

*headgate*(8), *headgate-metrics*(7), _/usr/share/doc/headgate/nics.md_
