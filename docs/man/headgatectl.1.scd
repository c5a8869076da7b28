headgatectl(1)

# NAME

headgatectl - watch and steer headgate or headgate-agent

# SYNOPSIS

*headgatectl* [*--control* _PATH_] _COMMAND_

# DESCRIPTION

*headgatectl* talks to a running daemon or agent over its control socket, which only the socket's owner and group may use. Without
*--control* it tries the daemon's socket, and then the agent's. *--help* and *--version* print the usage and the version.

_SENSOR_ is a sensor's name or its _KIND_:_TARGET_. For *feed:zeek,count=2*, the name zeek stands for both feeds, and likewise with
*threads=*. _SRC_ and _DST_ are IP addresses, and IPv6 with a port is written [_ADDRESS_]:_PORT_. _PROTO_ is a name or a number, and
tcp by default. _HOST_ is an address or a prefix.

# WATCHING

*status* [*--json*]
	Says first whether anything is lost or down, in lines that start with *!!* if so, and names the inputs and sensors whose own loss it
	cannot count. Then come the inputs, the sensors with their open connections (CONNS), the drops by reason, and the load of each lcore.
	The line *Connections* says how full the connection table is, so it also counts closed connections that are not yet forgotten.
	CONNS is counted in the background and can lag by some seconds. Rates are taken over half a second. *--json* prints what *stats*
	does, with the members *loss* and *per_second* added.

*top*
	Shows the same and renews it each second. The arrow and page keys scroll, and *q* quits.

*stats --json*
	Prints the ledger, which has every counter since the start. See *headgate-metrics*(7).

*ports* [*--json*]
	Shows how each port was set up, and its error counters that are not zero. Put this in a bug report.

*rules* [*--json*]
	Shows how many frames have met each rule.

*explain* _SRC_[:_PORT_] _DST_[:_PORT_] [_PROTO_] [*--json*]
	Says which rule matches such a packet, and which sensor gets it in each group. It does not consider rules on MAC addresses, VLANs,
	EtherTypes or *bpf*. With both ports, it also says what the connection has lost, and whether it is shunted. With one port, the other
	is taken to be 49152. With none, it lists up to 200 rules that could match, for any protocol unless one is given.
	With *--json*, *packets* counts the connection's packets so far.

*flows* [_HOST_] [*--limit* _N_] [*--json*]
	Lists the _N_ connections with the most packets: 20 by default, and at most 10,000. Each worker keeps the addresses of up to 4,096
	large connections. _HOST_ picks among those, and a last line says how many others there are.

	LOST counts the frames that overload has cost each connection, once for each group that lost them, so it can exceed PACKETS.
	It is known for the last 65,536 connections with loss on each lcore. In a flood it leaves out opening packets. Frames for a group
	that is down are counted only while there is a history. *explain* says in which groups a connection has lost frames.

	Loss is kept by addresses, ports and protocol. When a new connection uses those of an earlier one, PACKETS starts again, but LOST
	and the loss that *explain* gives include the earlier connection's.

*history* [_HOST_] [*--since* _T_] [*--until* _T_] [*--history* _FILE_] [*--json*]
	Tells what happened to a host, or without _HOST_ prints every record. You get the host's connections and shunts, the states and
	losses of their sensors, and every start, stop and reload. Without a time, those losses are shown only from a minute before the
	host's first record to a minute after its last. Losses that lie at most 10 s apart, with no other line between them, are summed
	in a line that bears the time of the last.

	Some loss is tied to no connection: at an input, on the wire, behind an agent, at a dead reader, or while records were skipped. It is
	always shown, with the words "this may have hit _HOST_". So are *stranded* frames, with the start and the end of their sensor's outage.

	_T_ is a local time such as 14:05, 2027-01-02 or '2027-01-02 14:05:30', an RFC 3339 time, or a duration such as 2h for that long
	ago. A time without a date is the latest one that has passed, or for *--until*, the first one after *--since*. *--until 14:10*
	includes that minute. With *--history*, headgate need not be running. *--json* prints the stored records.

*capture* [*--dropped*] [*--sensor* _SENSOR_] [*-c* _N_] *-w* _FILE_ [_FILTER_]
	Writes live frames as pcapng with mode 0640, or to standard output if _FILE_ is *-*, until it is interrupted or has _N_ frames.
	A file that others can read is replaced by a new one.
	*--sensor* keeps the frames that went, or would have gone, to that sensor. _FILTER_ works like a *bpf* rule of *headgate-rules*(5).

	Each frame's comment is "delivered", or "dropped: _REASON_", followed by those of "; sensor _NAME_", "; group _NAME_" and "; rule
	_ORIGIN_: _TEXT_" that apply. A frame appears once for each group, trimmed as for that group if it was delivered or shed. Frames that
	never fitted a buffer do not appear, and nor does what fails after a frame has entered the sensor's queue.

	Four captures can run at once, each with a queue of 8 MB for each lcore. Frames that do not fit are skipped and counted. No lcore
	waits for a capture, but filtering and copying take its time. The frames of different lcores are not sorted by time.

# STEERING

*reload* [*--json*]
	Reads the configuration, rules and lists again, and returns once they are in force. A bad file, or a change that needs a restart,
	changes nothing and gives status 2. See *headgate.yaml*(5).

*drain* _SENSOR_ [*--wait*]; *resume* _SENSOR_
	*drain* gives the sensor no new connections until *resume*, even over a restart. *--wait* returns when its last connection has ended
	or timed out. The last sensor of a group cannot be drained.

*shunt add* _SRC_[:_PORT_] _DST_[:_PORT_] [_PROTO_] [*--for* _DURATION_] [*--group* _NAME_]
	Keeps a connection from the sensors in both directions, or without ports all traffic between two hosts. The shunt lasts from 1s to
	30d, and 1h by default, even over a restart. It holds for every group unless one is named. There can be 1,000,000 shunts.

*shunt add -* [*--for* _DURATION_] [*--group* _NAME_]
	Reads such shunts from standard input, one a line, for as long as that stays open. Each is in force within about 10 ms, and a line
	that comes again renews its shunt. Blank lines and what follows # are ignored. A bad line is reported and skipped, and makes the exit
	status 2. If headgate goes away, the command tries again for a minute.

*shunt del* _SRC_[:_PORT_] _DST_[:_PORT_] [_PROTO_] [*--group* _NAME_]; *shunt list* [*--json*]
	*del* ends such a shunt. *list* shows them all, with the time that each has left.

# READERS

*attach* _SENSOR_
	Prints what the sensor's reader needs. For *suricata:* that is a YAML file for *--include*, and for *ring:* the ipfixprobe command.
	For *feed:* it is the commands for a shell, the systemd units, and Zeek's workers for _node.cfg_. See *headgate-readers*(7).

*run* _SENSOR_[,_SENSOR_...] [*--user* _NAME_] *--* _COMMAND_...
	Starts _COMMAND_ as the reader of these sensors.

	For rings, it registers as their reader, waits until headgate has cleaned up after a dead predecessor, and becomes _COMMAND_. That
	may be the reader, a wrapper that starts it, or a program that daemonizes. If a ring still has a reader after 2 s, the status is 1.
	Once headgate has exited, _COMMAND_ and its descendants get SIGTERM, and SIGKILL 20 s later.

	For feeds, it preloads _libheadgate-pcap.so_ and becomes _COMMAND_, which opens the device feed:_NAME_. This works before headgate has
	started, if _SENSOR_ or _COMMAND_ contains "feed:". With *--user*, root runs _COMMAND_ as that user, who can then read only these feeds.
	A program that has file capabilities or is setuid or setgid would ignore the library, and is refused.

# ENVIRONMENT

- If *RUNTIME_DIRECTORY* is set, the default sockets are _headgate.sock_ and _headgate-agent.sock_ in it. Otherwise they are
  _PROGRAM/PROGRAM.sock_ in *XDG_RUNTIME_DIR*, for users other than root, and then in _/run_.
- For the reader of a feed, *run* sets *LD_PRELOAD* to the library and *HEADGATE_CONTROL* to the control socket. Set them yourself where
  *run* cannot start the program. Without *HEADGATE_CONTROL*, the library tries the default sockets.
- *run* also sets *HEADGATE_CONNECTOR*, by which a reader reaches its *feed-connector*, and *HEADGATE_RUN_PID*,
  by which headgate knows a reader that has left its parent.

# EXIT STATUS

The status is 0 when done, 1 after a failure, and 2 for bad usage, configuration or rules. Once *run* has started _COMMAND_, it is that command's.

# EXAMPLES

```
headgatectl explain '[2001:db8::5]:5353' '[2001:db8::1]:53' udp
headgatectl capture --dropped -w - 'host 10.0.0.5' | tcpdump -nr -
headgatectl run zeek0 --user zeek -- zeek -i feed:zeek0
```

# SEE ALSO

*headgate*(8), *headgate-agent*(8), *headgate-metrics*(7), *headgate-history*(5), *headgate-readers*(7)
