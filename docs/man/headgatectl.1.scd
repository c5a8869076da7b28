headgatectl(1)

# NAME

headgatectl - watch and steer headgate or headgate-agent

# SYNOPSIS

*headgatectl* [*--control* _PATH_] _COMMAND_

# DESCRIPTION

*headgatectl* talks to a running daemon or agent over its control socket, which only the socket's owner and
group may use.

_SENSOR_ is a sensor's name, its _KIND_:_TARGET_, or the name that the rings or feeds of one *count=* or *threads=*
share. _SRC_ and _DST_ are IP addresses; IPv6 with a port is written [_ADDRESS_]:_PORT_. _PROTO_ is a name or a
number, and tcp by default.

# COMMANDS

*status* [*--json*]
	Says first whether anything is lost or down, in lines that start with *!!* if so. Then come inputs,
	sensors, drops by reason and the load of each lcore. Rates are taken over half a second. Loss is every
	frame that a sensor should have got and did not; what rules, shunts and *--dedup* remove is no loss.
	It also says when the NICs spread the traffic poorly over the lcores, with the likely cause.
	With *--json* it prints the ledger, with the members *loss* and *per_second* added.

*top*
	The same, renewed each second. The arrow and page keys scroll, and *q* quits.

*stats --json*
	The ledger: every counter since the start.

*ports* [*--json*]
	How each port was really set up: driver, firmware, link, queues, frames a queue, RSS, the driver's burst
	functions, and its error counters that are not zero. Put this in a bug report.

*reload* [*--json*]
	Reads the configuration, rules and lists again, and returns once they are in force. No packet is lost. A bad
	file, or a change that needs a restart (see *headgate.yaml*(5)), changes nothing and gives status 2.

*drain* _SENSOR_ [*--wait*]
	Gives the sensor no new connections, also over a reload or a restart. *--wait* returns when its last
	connection has ended or timed out. The last sensor of a group cannot be drained.

*resume* _SENSOR_
	Undoes *drain*.

*explain* _SRC_[:_PORT_] _DST_[:_PORT_] [_PROTO_] [*--json*]
	Which rule matches such a packet, and which sensor gets it in each group. Rules on MAC addresses, VLANs,
	EtherTypes and *bpf* are not considered. With both ports, it says what the connection has lost. With none, it
	lists every rule that could match, up to 200, for any protocol unless one is given.

*rules* [*--json*]
	The hits of each rule. One whose text stays the same keeps them over a reload.

*flows* [_HOST_] [*--limit* _N_] [*--json*]
	The _N_ connections with the most packets: 20 by default, 10,000 at most. Each worker lcore
	keeps the addresses of up to 4,096 large ones. _HOST_, an address or a prefix, picks among those. *LOST*
	counts the frames that overload or a dead sensor has cost each.

*history* [_HOST_] [*--since* _T_] [*--until* _T_] [*--history* _FILE_] [*--json*]
	What happened to an address or a prefix, and to its sensors meanwhile; without _HOST_, every record. _T_ is a
	local time such as 14:05 or '2027-01-02 14:05', an RFC 3339 time, or a duration such as 2h for that long ago.
	With *--history* it needs no running headgate. *--json* prints the stored records, one a line.

*capture* [*--dropped*] [*--sensor* _SENSOR_] [*-c* _N_] *-w* _FILE_ [_FILTER_]
	Writes live frames as pcapng, to standard output if _FILE_ is *-*, until it is interrupted or has _N_. Each has its
	fate as a comment: the sensor, or the reason and the rule. _FILTER_ is as in *pcap-filter*(7), and sees a
	frame without its tags unless it speaks of them. Frames for which the client is too slow are skipped and
	counted. Four captures can run at once.

*shunt add* _SRC_[:_PORT_] _DST_[:_PORT_] [_PROTO_] [*--for* _DURATION_] [*--group* _NAME_]
	Keeps a connection from the sensors, in both directions; or without ports, all traffic between two hosts.
	SYN, FIN, RST and ICMP errors still pass. It lasts from 1s to 30d, and 1h by default. It holds for every
	group, unless one is named.

*shunt add -* [*--for* _DURATION_] [*--group* _NAME_]
	Reads such shunts from standard input, one a line, for as long as it stays open. Blank lines and what
	follows # are ignored. A bad line is reported and skipped, and makes the exit status 2. If the primary
	goes away, it tries again for a minute. There can be 1,000,000 shunts.

*shunt del* _SRC_[:_PORT_] _DST_[:_PORT_] [_PROTO_] [*--group* _NAME_]
	Ends such a shunt.

*shunt list* [*--json*]
	The shunts made by *shunt add*, and the time that each has left. They outlast a reload and a restart.

*attach* _SENSOR_
	For a *ring:* sensor, prints the ipfixprobe command, and that of *headgate-count* in a comment. For a
	*suricata:* sensor, prints a YAML file for Suricata's *--include*, with the command in a comment. For a
	*feed:* sensor, prints the commands for a shell, and in comments the systemd units and Zeek's workers for
	_node.cfg_. For other kinds, says how to read them.

*run* _SENSOR_[,_SENSOR_...] [*--user* _NAME_] *--* _COMMAND_...
	Registers as the reader of these rings, waits until the primary has cleared what a dead predecessor left,
	and becomes _COMMAND_. That may be the reader, a wrapper that starts it, or a program that daemonizes. If a
	ring still has a reader after two seconds, the status is 1. Once the primary has exited, a ring's
	_COMMAND_ and its descendants get SIGTERM, and SIGKILL 20 seconds later.

	For feeds, it preloads _libheadgate-pcap.so_ and becomes _COMMAND_, which opens the device feed:_NAME_
	through libpcap. That works before the primary has started, if _SENSOR_ or _COMMAND_ contains "feed:". With
	*--user*, root runs _COMMAND_ as that user, who needs no access to any socket and can then read only these
	feeds. A program with file capabilities, or one that is setuid or setgid, would ignore the library and is refused.

# OPTIONS

*--control* _PATH_
	The control socket. The default is the daemon's, or else the agent's.

*-h*, *--help*; *-V*, *--version*

# ENVIRONMENT

*RUNTIME_DIRECTORY*
	If it is set, the default sockets are _headgate.sock_ and _headgate-agent.sock_ in it. Otherwise they are
	_PROGRAM/PROGRAM.sock_ in *XDG_RUNTIME_DIR*, for users other than root, and then in _/run_.

*LD_PRELOAD*, *HEADGATE_CONTROL*
	Set by *run* for the reader of a feed, to the library and the control socket. Set them yourself where *run*
	cannot start the program. Without *HEADGATE_CONTROL* the library tries the default sockets.

*HEADGATE_CONNECTOR*
	Set when root uses *run* on a feed. It is the reader's ticket for the process _feed-connector_, which
	connects to the primary for a reader that has given up root.

*HEADGATE_RUN_PID*
	Set by *run*, so that the primary knows a reader which has left its parent.

# EXIT STATUS

0 done, 1 failed, 2 bad usage, configuration or rules. After *run* has started _COMMAND_, its status.

# EXAMPLES

```
headgatectl drain ids2 --wait
headgatectl explain '[2001:db8::5]:5353' '[2001:db8::1]:53' udp
headgatectl shunt add 10.0.0.5:40000 10.9.0.4:873 --for 30m --group ids
headgatectl history 10.0.0.5 --since 14:00 --until 14:10
headgatectl capture --dropped -w - 'host 10.0.0.5' | tcpdump -nr -
headgatectl run zeek0 --user zeek -- zeek -i feed:zeek0
headgatectl attach ids > /etc/suricata/headgate.yaml
headgatectl run ids -- suricata --dpdk --include /etc/suricata/headgate.yaml
```

# SEE ALSO

*headgate*(8), *headgate.yaml*(5), *headgate-agent*(8), *headgate-count*(1)
