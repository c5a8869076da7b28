headgate-gen(1)

# NAME

headgate-gen - send made-up conversations, or a capture, out of a DPDK port

# SYNOPSIS

*headgate-gen* [_EAL flags_ *--*] [_options_]

# DESCRIPTION

*headgate-gen* waits up to 20 s for the port's link, and sends from one lcore until it reaches *--count*,
*--duration* or the capture's end, or gets SIGINT or SIGTERM. It then prints what the port accepted:

	sent 1000000 packets, 60000000 bytes in 1.000 s: 1.000 Mpps, 0.480 Gbit/s

Bytes and bit rates count frames as a capture holds them, without preamble, FCS or gap. Only the PCI
devices named by *-o* or the EAL's *-a* are probed.

# OPTIONS

*-o*, *--output* _PORT_
	A kernel interface, or a DPDK port by number or device name. The default is 0.

*--rate* _RATE_
	A whole number, perhaps k, M or G, and *pps* or *bps*: 500kpps, 30Gbps. Time lost to a full port or a
	busy CPU is made up afterwards. The default is as fast as the port takes frames.

*-n*, *--count* _N_
	End after _N_ packets.

*-t*, *--duration* _DURATION_
	End after this time, such as 500ms or 10m.

*--lossy*
	Drop and count what a full port refuses, as a wire would. The default is to wait for the port.

*--linger* _DURATION_
	Keep the port up for this long after the report, so that its queue empties. The default is 500ms.
	A further signal cuts it short.

*-h*, *--help*; *-V*, *--version*
	Print the help or the version.

## Made-up traffic

Clients are in 10.0.0.0/10 and servers in 172.16.0.0/12. Three connections in four are TCP, with
handshakes and sequence numbers; the rest are UDP. The two sides take turns. Checksums are right, and
payloads are zero apart from a counter in UDP. Connections take no memory.

*--mix* _MIX_
	*uniform* (the default): endless connections with equal rates.

	*realistic*: connections open and close. Nine in ten of those alive have 8 to 112 packets; the rest
	have 128 to 28,672, and carry four fifths of the traffic.

	*elephants*: three endless connections carry 62% of the packets, beside *--flows* short ones.

	*syn-flood*: SYNs from ever new clients to 172.16.0.1, port 80.

	*churn*: every packet is the first of a new connection, between any hosts.

*--flows* _N_
	Connections alive at a time. The default is 1000.

*--size* _N_|*imix*
	The size of frames with data, from 64 to 9220, counting the FCS and any wrapping. It is raised to what
	the headers need. Frames that open or close a TCP connection are as short as they can be. *imix* is 64,
	594 and 1518 as 7:4:1. The default is 64 for *uniform*, and otherwise *imix*.

*--wrap* *none*|*vlan*|*qinq*|*vxlan*|*gre*|*gtp-u*
	One or two VLAN tags, or a tunnel between 192.168.0.1 and 192.168.0.2.

*--ipv6*
	Use IPv6, with fd00::/96 before the same addresses.

*--seed* _N_
	The same seed and options give the same frames. The default is 1.

## A capture

*--replay* _FILE_
	A pcap or pcapng file of Ethernet frames of 14 to 16,000 bytes. Its time stamps are ignored.

*--loops* _N_
	Send it _N_ times.

# EXIT STATUS

The status is 0 when done, 1 after a failure, and 2 for bad usage.

# EXAMPLES

Ten minutes at 30 Gbit/s out of a NIC:

	headgate-gen -o 0000:3b:00.0 --size 1500 --rate 30Gbps --duration 10m

Into a daemon that has the port net_memif0,role=server:

	headgate-gen --vdev net_memif0,role=client,rsize=14 -- --mix elephants

Into a file, without root or hugepages:

	headgate-gen --no-huge --vdev net_pcap0,tx_pcap=mix.pcap -- -n 100k

# SEE ALSO

*headgate*(8), *headgate-count*(1)
