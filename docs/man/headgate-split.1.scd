headgate-split(1)

# NAME

headgate-split - split a capture so that no part holds half a conversation

# SYNOPSIS

*headgate-split* _CAPTURE_... *-n* _COUNT_ *-w* _DIR_ [_options_]

# DESCRIPTION

*headgate-split* runs the datapath of *headgate*(8) over files, without root or hugepages. It writes
_DIR/sensor-0.pcap_ and on, all _COUNT_ of them, and ends with a table of what went where and of what it could
not see into. On a terminal it shows its progress. It waits for a slow disk and drops only what the options tell it to, and headgate's own
wrapped frames.

_CAPTURE_ is pcap or pcapng, plain or compressed with gzip, zstd, lz4, xz or bzip2, or *-* for standard
input. Its link type is Ethernet, Linux cooked v1 or v2, raw IP, loopback, PPP, Cisco HDLC, NFLOG, PPI,
radiotap or 802.11. If a pcapng file also has interfaces of other types, their frames count as not IP.
Frames may be up to 256 KiB long.

Up to 256 captures are merged by time, as the legs of a tap. Where time stamps are equal, a TCP segment
goes before the one that acknowledges it, and otherwise the capture that was named first goes first.

The files are pcap, and keep bytes, link type, time stamps and original lengths. Their time stamps are in
microseconds if every _CAPTURE_ is pcap in microseconds, and otherwise in nanoseconds. If the captures or
their interfaces differ in link type, the files are _DIR/sensor-0.pcapng_ and on, with an interface for each
type. The comments and names of a pcapng file are not kept. Frames keep their order, except that a fragment
may wait for the others of its datagram.

*--dedup* and all timeouts go by the capture's time stamps. If those step back, time goes on from where they land.

# OPTIONS

*-n*, *--count* _COUNT_
	How many files to write, from 1 to 256.

*-w*, *--write* _DIR_
	The folder for them. It is made if it is missing.

*--force*
	Overwrite files that exist. _CAPTURE_ itself is never overwritten.

*-c*, *--config* _FILE_
	Read options from a *headgate.yaml*(5) file. Keys that only the daemon needs are passed over.

*--rules*, *-F*, *-T*, *--key*, *--home*, *--tunnels*, *--tunnel-port*, *--placement*, *--shunt-after*, *--dedup*, *--snaplen*, *--strip-vlan*, *--decap*, *--flow-timeout*, *--flows*
	As in *headgate*(8). *--decap* unwraps only Ethernet and Linux cooked captures. In the latter, the inner packet
	gets the outer one's cooked header. A *bpf* rule sees frames as untagged Ethernet if the captures mix
	link types, or if the type is PPP, Cisco HDLC, NFLOG, PPI or 802.11. *--decap* and *--strip-vlan* take what
	they remove off a frame's original length; *--snaplen* does not.

*-h*, *--help*; *-V*, *--version*
	Print the help or the version.

# SIGNALS

SIGINT and SIGTERM end the input. What was read is split, and the files are closed whole.

# EXIT STATUS

The status is 0 when done, or when a signal stopped the reading of a pipe, and 2 for bad usage, configuration or rules. It is 1 if a
capture cannot be read, a file exists or cannot be written, or a signal stopped the reading of a file. A capture that is cut off also
gives 1, after every whole frame has been split. With zstd, lz4, xz and bzip2, the block in which the data ends is lost.

# EXAMPLE

Read a day's traffic with four Suricatas at once:

```
headgate-split day.pcap.gz -n 4 -w parts
for n in 0 1 2 3; do
    mkdir logs$n && suricata -r parts/sensor-$n.pcap -l logs$n &
done; wait
```

# SEE ALSO

*headgate*(8), *headgate.yaml*(5), *tcpdump*(1), *editcap*(1)
