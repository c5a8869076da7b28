headgate(8)

# NAME

headgate - filter mirrored traffic and spread it over security sensors

# SYNOPSIS

*headgate* [_EAL flags_ *--*] [_options_]

# DESCRIPTION

*headgate* reads mirror ports through DPDK or the kernel, drops what its rules name, and spreads the rest over sensors so that none
sees half a conversation. A _group_ is a set of sensors that together see all the traffic, and each group gets its own copy.
This program is the _daemon_. It reaches sensors on other hosts through the _agent_, *headgate-agent*(8).

To _shunt_ a connection is to keep the rest of it from the sensors, and to _drain_ a sensor is to give it no new connections.

An _lcore_ is one of DPDK's threads, usually on a CPU of its own. The main lcore runs control and the others forward; a single lcore
does both. The daemon stays in the foreground and logs to standard error. *headgatectl*(1) watches and steers it.

# OPTIONS

A count may end in *k*, *M* or *G*, which are powers of 1,000. A duration is a whole number and one of *us*, *ms*, *s*, *m*, *h* and *d*.
An option that is off by default also takes *off*, as in *--snaplen off* or *--decap=off*, to overrule the file. If an option is not
repeatable, the last one counts.

*-c*, *--config* _FILE_
	Read options from a *headgate.yaml*(5) file. The command line wins.

*--check*
	Validate the options and the rules, touch no device, and exit. Given only *--rules*, validate the rules alone.

*-h*, *--help*; *-V*, *--version*
	Print the help or the version, and exit.

## Ports and sensors

A _PORT_ is a kernel interface such as *eth1*, a PCI address, a DPDK port number, or a DPDK device such as *net_memif0*. Each port has
one role, except that a kernel interface can be an input and also send. Inputs, outputs, *port:* sensors and *suricata:* sensors
together can number 32. See *headgate-inputs*(7).

*-i*, *--input* _PORT_[*,mtu=*_N_]
	Read this mirror port. Repeatable, up to 16. _N_ is the MTU of the mirrored links, from 576 to 9216. If it is 1990 or less,
	the NIC receives no jumbo frames, and its driver can take its fastest path.

*-o*, *--output* _PORT_
	Reach agents and VXLAN sensors through this port. Repeatable.

*-s*, *--sensor* _KIND_*:*_TARGET_[*,*_PARAMETER_*=*_VALUE_]...
	Add a sensor. Repeatable. _KIND_ is *suricata*, *ring*, *feed*, *tap*, *agent*, *vxlan*, *port* or *pcap*. See *headgate-sensors*(7).

## Filtering

*--rules* _FILE_
	Read a *headgate-rules*(5) file. Repeatable, and the files apply in order.

*-F*, *--drop-from* _ADDR_; *-T*, *--drop-to* _ADDR_
	Drop traffic from, or to, an IP address, prefix or MAC. Repeatable. These come before *--rules*.

*--home* _PREFIX_
	Name one of the site's own networks. Repeatable, up to 64. The default is RFC 1918 and fc00::/7. Rules, shunts, *--dedup* and
	*--decap* look into a tunnel only if both its ends are in these networks.

*--dedup* _DURATION_
	Drop a packet that was already seen within this time, from 1us to 10s, as when two mirror points lie on one path. The copies may
	differ in MACs, tags, padding, TTL, DSCP, ECN, IP checksum and the site's own tunnel headers. All other bytes are compared through
	a keyed 64-bit hash, and copies get through if the table of recent packets overflows. Off by default.

	Keep the time just above the delay between the mirror points. A packet that a host really sends twice within it, such as a
	duplicate ACK over IPv6, is dropped too. So is the second of two packets that an intruder makes differ only in TTL.

*--shunt-after* _N_
	Stop delivering each connection after _N_ packets with payload, both directions together. The sensors never see what it carries
	later, which an intruder can use; see *headgate-rules*(5). Off by default.

*--decap*, *--strip-vlan*, *--snaplen* _N_
	Remove the site's own tunnels; remove the VLAN tags; and cut frames to _N_ bytes, at least 64. They apply in this order, to each
	group's own copy, and are off by default. A cut frame's headers keep their lengths, so an IDS takes it for damaged.

## Spreading

*--key* *pair*|*flow*|*mac*|*home*|*remote*
	Choose what stays together on one sensor:

	- *pair*, the default, is all traffic between two IP addresses. It keeps FTP data or RTP beside its control connection.
	- *flow* is one connection: two addresses, a protocol, and for TCP, UDP, UDP-Lite and SCTP two ports. Use it if a few pairs of
	  hosts, such as proxies, carry most of the traffic.
	- *mac* is all traffic between two MAC addresses, from the innermost Ethernet header. Without that header it acts as *pair*.
	- *home* is all traffic of one address inside *--home*, and *remote* of one outside it. They suit sensors that count what one
	  host does, such as scans. They act as *pair* when both addresses are on one side.

*--placement* *hash*|*balanced*
	Choose how a new key gets its sensor. *hash*, the default, is a weighted hash that is the same on every machine. *balanced* takes
	the sensor that lately got the fewest frames for its weight; a frame's part in that halves with each second of its age. It needs the
	key *pair* or *flow*. It steers new connections away from a huge one, but two daemons choose differently.

*--tunnels* *inner*|*outer*
	Choose whether headgate looks into tunnels. The default is *inner*. See *headgate-conversations*(7).

*--tunnel-port* _KIND_=_PORT_
	Also look for a kind of tunnel on this UDP port, as in *vxlan=4800*. Repeatable, up to 32 times.

*--flows* _N_
	Track this many connections, from 16 to 64M. The default is 800k for each Gbit/s of the inputs and at least 8M, within a
	sixteenth of the memory. See *headgate-overload*(7).

*--flow-timeout* _DURATION_
	Forget an established connection after this much silence, from 1s to 30d. The default is 10m.

*--optional*
	This has an effect only in *headgate-agent*(8).

## Datapath

*--mode* *pipeline*|*parallel*|*auto*
	In *pipeline* mode, RX lcores receive, workers process, and TX lcores send. In *parallel* mode, every lcore does all three on its
	own queues. *auto*, the default, chooses the pipeline from three forwarding lcores up, or if either of the next options is given.

*--rx-lcores* _N_, *--tx-lcores* _N_
	Give the pipeline this many RX or TX lcores; the rest are workers. By default RX, workers and TX share the lcores as 3:5:3, and
	RX gets no more than the inputs have queues, and only one for several kernel interfaces. An agent reads all its inputs on one lcore,
	which keeps them in order, unless *--rx-lcores* deals them out to more. With several RX lcores for each input, it divides a kernel
	interface, an mlx5 or an ice NIC among up to 8 of them, by the MAC address of the daemon's port that sends.

*--idle* *sleep*|*spin*|*auto*
	Choose what a forwarding lcore does without traffic. *auto*, the default, spins only on isolated CPUs.

*--buffers* _N_
	Allocate this many packet buffers of 2 KB. By default the number is worked out from the ports and sensors.

*--ethertype* _N_
	Wrap frames for agents in this EtherType, and control frames in _N_+1. The default is 0xF1F0, and the agents need the same.
	The types of well-known protocols are refused.

## Control and records

*--control* _PATH_
	Make the control socket here, for its owner and group only. See *FILES*.

*--state* _DIR_
	In this folder, keep the drains and shunts that *headgatectl* has set, so that they outlast a restart or a crash. See *FILES*.

*--history* _FILE_
	Keep a *headgate-history*(5) in this file. The default is _$HEADGATE_HISTORY_, which the packaged units set, or else *off*.

*--history-size* _BYTES_
	Keep the history's files within this size, from 1M to 1000G. The default is 1G.

*--metrics* _ADDR_*:*_PORT_
	Serve *headgate-metrics*(7) to Prometheus, as in *127.0.0.1:9477* or *[::1]:9477*. Off by default.

# EAL FLAGS

What stands before *--* goes to DPDK, which checks the flags that headgate does not know. The usual ones are *-l* _CPUS_, *--lcores* _MAP_,
*--vdev* _DEVICE_, *--socket-mem* _MB_ and *--huge-dir* _DIR_. Kernel interfaces need none. The defaults differ from DPDK's:

- Only the PCI devices that are named as a port or by *-a* are probed. Blocking some with *-b* does not make DPDK probe the rest.
- Without *-l*, *-c* or *--lcores*, headgate takes the first two CPUs that it may use.
- The file prefix is the program's name, so a second daemon on a host needs its own *--file-prefix* and *--control*.
- Only *ring:* and *suricata:* sensors and PCI ports need hugepages. Without those, headgate uses ordinary memory if fewer than
  320 MB of hugepages are free, or if you give *--no-huge -m 1024*. The first ring then takes a restart, and in the former case a reload
  that adds one is refused. Hugepage files are removed at exit.
- DPDK logs only errors. *--log-level info* shows more.

# SIGNALS

SIGHUP reloads the configuration, as *headgatectl reload* does. SIGINT and SIGTERM stop the daemon cleanly.

# FILES

_$RUNTIME_DIRECTORY/headgate.sock_
	The control socket. Without that variable it is _/run/headgate/headgate.sock_ for root, and _$XDG_RUNTIME_DIR/headgate/headgate.sock_
	for others. The socket for the readers of feeds has the same path with _.feed_ added.

_DIR/headgate.state_
	The drains and shunts on request, in the folder of *--state* or _$STATE_DIRECTORY_. Without either, it lies beside the control socket,
	with _.state_ in place of _.sock_. To end them all, delete it while headgate is stopped.

_DIR/headgate.state.connections_
	The connections that a restart would otherwise move, while there are any. It holds keyed hashes and their key, so only its owner may read it.

# EXIT STATUS

The status is 0 when done, 1 after a failure, and 2 for bad usage, configuration or rules. An error is one line with the place, the
cause and the cure.

# EXAMPLE

Spread a NIC's traffic over two sensor hosts, of which one is twice as strong:

```
headgate -l 0-3 -- -i 0000:3b:00.0 -o 0000:3b:00.1 \\
    -s agent:02:00:00:00:01:01 -s agent:02:00:00:00:01:02,weight=2
```

# SEE ALSO

*headgatectl*(1), *headgate.yaml*(5), *headgate-rules*(5), *headgate-sensors*(7), *headgate-readers*(7), *headgate-agent*(8),
*headgate-host*(8), *headgate.service*(5), *headgate-split*(1). The pages in _/usr/share/doc/headgate_ walk through common tasks.
