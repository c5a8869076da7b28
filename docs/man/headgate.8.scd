headgate(8)

# NAME

headgate - filter mirrored traffic and spread it over security sensors

# SYNOPSIS

*headgate* [_EAL flags_ *--*] [_options_]

# DESCRIPTION

*headgate* reads mirror ports through DPDK or the kernel, drops what its rules name, and spreads the rest over sensors
so that none sees half a conversation. A _group_ is a set of sensors that together see all the traffic,
and each group gets its own copy. Sensors of one kind form the group *default*. With several kinds,
each is a group named after it. *group=* under *SENSORS* chooses otherwise, and *headgate.yaml*(5) gives
each group its own settings.

The main lcore runs control and the others forward. A single lcore does both. The daemon stays in the
foreground, logs to standard error, and is watched and steered with *headgatectl*.

# OPTIONS

A count may end in *k*, *M* or *G*, powers of 1,000. A duration is a whole number and one of *us*, *ms*,
*s*, *m*, *h* and *d*. What is off by default also takes *off*, as in *--snaplen off* or *--decap=off*, to
overrule the file. Of an option that is not repeatable, the last counts.

*-c*, *--config* _FILE_
	Read options from a YAML file. The command line wins, and a list given there replaces the file's.

*--check*
	Validate the options and the rules, touch no device, and exit. With *--rules* and no file, input or
	sensor, validate the rules alone.

*-h*, *--help*; *-V*, *--version*
	Print the help, or the version, and exit.

## Ports and sensors

A _PORT_ is a kernel interface such as *eth1*, a PCI address, a DPDK port number or a device name such as
*net_memif0*. Each port has one role, but a kernel interface can be an input and also send. It needs
CAP_NET_RAW, and neither EAL flags nor hugepages. With several inputs, such as the legs of a tap, each
connection's frames are put in the order of the wire.

*-i*, *--input* _PORT_[*,mtu=*_N_]
	A mirror port. Repeatable, up to 16. It receives jumbo frames unless _N_, the MTU of the mirrored links, is
	1990 or less; that lets a NIC's driver take its fastest path. _N_ is from 576 to 9216.

*-o*, *--output* _PORT_
	A port towards agents and VXLAN sensors. Repeatable.

*-s*, *--sensor* _KIND_*:*_TARGET_[*,*_PARAMETER_*=*_VALUE_]...
	A sensor, see *SENSORS*. Repeatable.

## Filtering

*--rules* _FILE_
	Rules, of which the first match wins; what none matches passes. Repeatable, read in order. A rule is
	*pass*, *drop*, *shunt after* _N_ or *shunt encrypted*, and then its conditions. The last passes the
	handshakes of TLS, QUIC and SSH but not their ciphertext, and everything else whole. A rule that ends in *log*
	puts the connections that meet it into the history.

*-F*, *--drop-from* _ADDR_; *-T*, *--drop-to* _ADDR_
	Drop traffic from, or to, an IP address, prefix or MAC. Repeatable. These come before *--rules*.

*--home* _PREFIX_
	The site's own networks. Repeatable, up to 64. The default is RFC 1918 and fc00::/7. Rules, shunting
	and *--dedup* look into a tunnel only if both its ends are in these.

*--dedup* _DURATION_
	Drop second copies seen within this time, 1us to 10s. Off by default.

*--shunt-after* _N_
	Stop a connection after _N_ packets with payload, both directions together. Sensors never see what it
	carries later. Off by default.

*--snaplen* _N_
	Trim frames to _N_ bytes, at least 64. Off by default.

*--strip-vlan*
	Remove VLAN tags.

*--decap*
	Remove every tunnel whose ends are in *--home*. Bare IP gets the outer Ethernet header, and a fragmented
	wrapper is joined first.

## Spreading

*--key* *pair*|*flow*|*mac*|*home*|*remote*
	What one sensor gets all of: two IP addresses (the default); one connection; two MAC addresses; one
	address inside, or outside, *--home*. The last two fall back to *pair* when both addresses are on one
	side.

*--tunnel-port* _KIND_=_PORT_
	Also look for a kind of tunnel on this UDP port. _KIND_ is *vxlan*, *vxlan-gpe*, *geneve*, *gtp*, *gre*,
	*mpls*, *tzsp*, *capwap*, *l2tp* or *teredo*. Repeatable, up to 32 times.

*--tunnels* *inner*|*outer*
	Whether tunnels are looked into. The default is *inner*.

*--placement* *hash*|*balanced*
	How a new key gets its sensor: by a weighted hash that is the same on every machine (the default), or
	the least loaded first. *balanced* needs the key *pair* or *flow*.

*--flows* _N_
	How many connections are tracked, from 16 to 64M. The default is 800k for each Gbit/s of the inputs and
	at least 8M, within a sixteenth of the memory.

*--flow-timeout* _DURATION_
	The silence after which an established connection is forgotten, 1s to 30d. The default is 10m. Other
	connections, and short exchanges such as DNS, go after 30 s.

*--optional*
	This has an effect only in *headgate-agent*(8), which is then ready even if a group has no reader.

## Datapath

*--mode* *pipeline*|*parallel*|*auto*
	RX, worker and TX lcores joined by rings; or every lcore doing all three on queues of its own. *auto*,
	the default, is *pipeline* from three forwarding lcores up, or with either of the next two options.

*--rx-lcores* _N_, *--tx-lcores* _N_
	The lcores of the pipeline's first and last stage; the rest are workers. The default follows the
	number of lcores. An agent reads each input on one lcore, and by default all on the same one, which keeps
	them in order. With *--rx-lcores* it deals its inputs out to that many.

*--idle* *sleep*|*spin*|*auto*
	What a forwarding lcore does without traffic. *auto*, the default, spins on isolated cores only.

*--buffers* _N_
	The number of 2 KB packet buffers. By default it is worked out from the ports and sensors.

*--ethertype* _N_
	The EtherType of wrapped frames; control frames use _N_+1. The default is 0xF1F0, and agents need the
	same. Types that well-known protocols use are refused.

*--control* _PATH_
	The control socket, for its owner and group only. See *FILES*.

*--state* _DIR_
	The folder in which drains and shunts on request outlast a restart or a crash. The default is
	_$STATE_DIRECTORY_, which systemd sets, and else the control socket's folder.

*--history* _FILE_
	Record as JSON lines which connections lose frames, move, are shunted on request or meet a rule that ends
	in *log*, and what happens to the sensors and the configuration. *headgatectl history* reads it. The default
	is _$HEADGATE_HISTORY_, which the packaged units set, and else *off*.

*--history-size* _BYTES_
	What _FILE_ and the older _FILE_.1 to _FILE_.7 may hold together, from 1M to 1000G. The default is 1G.

*--metrics* _ADDR_*:*_PORT_
	Serve Prometheus metrics, as in *127.0.0.1:9477* or *[::1]:9477*. Off by default.

# SENSORS

Every kind takes *name=*_NAME_, *group=*_NAME_ and *weight=*_W_ (1 to 1000, by default 1).
A name is up to 127 bytes of
UTF-8 without commas or control characters, and by default the target. Placement goes by the sensor's
identity, _KIND_:_TARGET_, so renaming moves no traffic. There can be 256 sensors, and each ring and feed is one.

A sensor is up only while something reads it. *health=off* turns that check off, for an agent, a ring,
Suricata or a tap.

*agent:*_MAC_[*,output=*_PORT_][*,health=off*][*,mtu=*_N_]
	Wrapped frames for *headgate-agent*(8), out of the first output or the one named. *health=off* is for a
	receiver that cannot answer. The path MTU is taken as 1500 until a longer probe is answered; *mtu* (576
	to 9216) fixes it.

*ring:*_NAME_[*,count=*_N_]
	A shared ring for a DPDK secondary process such as ipfixprobe. *count* makes NAME0, NAME1 and so
	on. A ring's name has at most 28 bytes, and does not start with "hg.".

*suricata:*_NAME_[*,threads=*_N_]
	Up to 16 shared rings behind the port net_ring_NAME, for Suricata as a secondary process. _NAME_ has
	at most 8 bytes. With several threads the sensors are called _NAME_/0, _NAME_/1 and so on.

*feed:*_NAME_[*,count=*_N_][*,size=*_BYTES_]
	A queue in shared memory for Zeek, tcpdump or any other libpcap program, which *headgatectl run* starts
	and which opens the device feed:_NAME_. *count* makes NAME0, NAME1 and so on. _NAME_ has at most 64
	letters, digits, dots, hyphens and underscores. *size* is from 64k to 1G, and 16M by default.

*tap:*_NAME_
	A kernel interface that headgate makes, for programs that open packet sockets without libpcap.
	_NAME_ has at most 15 bytes.

*vxlan:*_IP_*,mac=*_MAC_*,src=*_IP_[*,vni=*_N_][*,mtu=*_N_][*,output=*_PORT_]
	VXLAN to a host with no agent. *mac* is the next hop, and *src* the sender's address. *vni* is 1 by
	default. Past *mtu* (576 to 9216, by default 1500) a packet goes in IP fragments.

*port:*_PORT_
	Unwrapped frames, out of a DPDK port or a kernel interface of its own.

*pcap:*_FILE_[*,size=*_BYTES_][*,files=*_N_]
	Capture files. None is ever overwritten: after _a.pcap_ come _a.1.pcap_, _a.2.pcap_ and so on. *size*,
	at least 1k, begins the next before a file grows past it. *files*, up to 100,000, keeps only the newest
	_N_ of those that headgate made.

# EAL FLAGS

What stands before *--* goes to DPDK, which checks the flags that headgate does not know. The usual flags are *-l* _CPUS_, *--lcores* _MAP_, *-a* _ADDRESS_,
*--vdev* _DEVICE_, *--socket-mem* _MB_, *--huge-dir* _DIR_ and *--file-prefix* _NAME_. The defaults differ
from DPDK's:

- Only PCI devices named by *-a* or as a port are probed. *-b* opens no other.
- Without *-l*, *-c* or *--lcores*, the first two CPUs that the process may use are taken.
- The file prefix is the program's name. Hugepage files are removed at exit.
- Hugepages are needed only for *ring:* and *suricata:* sensors and PCI ports. Without those, ordinary
  memory is used if too few are free.
- Only errors are logged, to standard error. *--log-level* shows what it selects, start-up included.

# SIGNALS

*SIGHUP*
	Read the file, the rules and the lists again, as *headgatectl reload* does. A bad file, or a change
	that needs a restart (see *headgate.yaml*(5)), changes nothing.

*SIGINT*, *SIGTERM*
	Stop cleanly. Readers of rings cannot follow to the next start; *headgatectl run* ends those that it started.

# FILES

_$RUNTIME_DIRECTORY/headgate.sock_
	The control socket. Without that variable it is _/run/headgate/headgate.sock_ for root, and
	_$XDG_RUNTIME_DIR/headgate/headgate.sock_ for others.

_CONTROL.feed_
	The socket for the readers of feeds, beside the control socket. It is made with the first feed.

_DIR/headgate.state_
	The drains and shunts on request, in the folder of *--state* or _$STATE_DIRECTORY_. Without either it is
	beside the control socket, with _.state_ in place of _.sock_. To end them all, delete it while headgate is
	stopped.

# EXIT STATUS

0 when done, 1 after a failure, 2 for bad usage, configuration or rules.

# EXAMPLES

Two sensor hosts, one twice as strong:

```
headgate -l 0-3 -- -i 0000:3b:00.0 -o 0000:3b:00.1 \\
    -s agent:02:00:00:00:01:01 -s agent:02:00:00:00:01:02,weight=2
```

A kernel interface spread over two feeds, without one host's traffic:

```
headgate -i eth1 \\
    -s feed:zeek,count=2 -F 10.0.5.7 -T 10.0.5.7
```

# SEE ALSO

*headgate.yaml*(5), *headgate-agent*(8), *headgatectl*(1), *headgate-host*(8), *headgate-split*(1)
