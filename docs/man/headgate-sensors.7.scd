headgate-sensors(7)

# NAME

headgate-sensors - the kinds of sensor, and how headgate shares the traffic among them

# SYNOPSIS

_KIND_*:*_TARGET_[*,name=*_NAME_][*,group=*_NAME_][*,weight=*_W_][*,*_PARAMETER_*=*_VALUE_]...

# DESCRIPTION

A sensor is a destination for whole conversations. headgate knows it by _KIND_:_TARGET_, so renaming it moves no traffic. Its *name*
is the target by default, and can have 127 bytes of UTF-8 without commas or control characters. Its *weight*, from 1 (the default)
to 1000, sets its share. There can be 256 sensors, and each ring, feed and thread of Suricata counts as one.

# KINDS

*suricata:*_NAME_[*,threads=*_N_]
	A shared ring for each of up to 16 threads of Suricata, behind the port net_ring_NAME. _NAME_ has at most 8 bytes. With several
	threads, the sensors are called _NAME_/0, _NAME_/1 and so on.

*ring:*_NAME_[*,count=*_N_]
	A shared ring for a DPDK secondary process such as ipfixprobe. *count* makes NAME0, NAME1 and so on. A ring's name has at most
	28 bytes, has no semicolon, and does not start with "hg.".

*feed:*_NAME_[*,count=*_N_][*,size=*_BYTES_]
	A queue in shared memory for Zeek, tcpdump or any other libpcap program. _NAME_ has at most 64 letters, digits, dots, hyphens
	and underscores. *size* is from 64k to 1G of ordinary memory, in which a frame takes its length and 16 bytes, rounded up to a
	multiple of 16. The default of 16M bridges a pause of about 100 ms at 1 Gbit/s.

*tap:*_NAME_
	A kernel interface that headgate makes, for programs that open packet sockets without libpcap. _NAME_ has at most 15 bytes.

*agent:*_MAC_[*,output=*_PORT_][*,mtu=*_N_]
	*headgate-agent*(8) on another host. Frames are wrapped, and leave by the first output or the one named. See *LONG FRAMES*.

*vxlan:*_IP_*,mac=*_MAC_*,src=*_IP_[*,vni=*_N_][*,mtu=*_N_][*,output=*_PORT_]
	VXLAN over IPv4 or IPv6, to a host without an agent. *mac* is the next hop, because headgate speaks no ARP, and *src* is the
	sender's address. *vni* is 1 by default. A packet longer than *mtu* (576 to 9216, by default 1500) leaves in IP fragments. The
	UDP source port follows the key, so the receiver's RSS keeps conversations together.

*port:*_PORT_
	A DPDK port or a kernel interface of its own, by which the frames leave as they are.

*pcap:*_FILE_[*,size=*_BYTES_][*,files=*_N_]
	Capture files. None is ever overwritten: after _a.pcap_ come _a.1.pcap_, _a.2.pcap_ and so on. With *size*, at least 1k, the next
	file begins before one would grow past it. With *files*, up to 100,000, only the newest _N_ are kept, the open one included.
	headgate deletes only files that have its mark in their header and still have their names, so a copied or renamed file is safe.

	On a full disk the file keeps only whole records, the rest counts as *send_failed*, and headgate tries again after a second.
	If the file cannot be created at the start, the sensor is down, and headgate tries again each second. A folder that is missing or
	closed to headgate is refused only in a reload that adds the sensor, or if there is no other sensor.

# GROUPS

Each of up to 8 groups gets its own copy of what the top-level rules pass, and spreads it over its sensors. A sensor joins the group
that its *group=* names. The others form the group *default* if they are all of one kind. If they are of several kinds, headgate
takes them for different tools, and makes a group for each kind, named after it. Write *group=default* to mix kinds on purpose.

Each ring, feed, tap and file has its own queue and memory, so a slow or stuck one costs no other sensor a frame. Sensors behind one
output port share that port's queue.

# HEALTH AND FAILOVER

A sensor is up only while something reads it, and the log gives the cause of each change. It is down in these cases:

- A ring, a thread of Suricata or a feed has no reader, or its frames have waited for 200 ms and none was read.
  The other threads of that Suricata go down with it, unless they are seen to read. So a pause moves nothing between them.
- A tap is switched off, or no packet socket is bound to it. A capture on the device "any" does not count.
- An agent has not answered for 300 ms, is stopping, or has a group without a reader. The daemon probes it every 50 ms.
- The port of an agent, a VXLAN sensor or a *port:* sensor has no link.
- A file cannot be created, or writing it fails or stalls for 200 ms.

headgate cannot see the reader of a *vxlan:* or *port:* sensor, which is up while its port has a link.

*health=off* is for a consumer that headgate cannot see. With it, a ring, Suricata or a tap needs no known reader, and an agent need
not answer.

When a sensor goes down or is removed, its connections move to the rest of its group, and no others move. When a sensor returns, is
added, is drained or gets another weight, live connections stay and only new ones follow the change. So a pair of hosts can span two
sensors until its older connections end. A stopping agent says so first and works on for 100 ms, so that nothing is lost if
its readers keep up and its group has another sensor that is up.

While a whole group is down, traffic is sent as if all its sensors were up. So agents still get it if their answers cannot come back.
The first sensor to return waits 150 ms for the others. In whatever order they return, the connections from the outage end up where
the hash puts them, and use another sensor only until their own is back. A sensor that fails again within a minute of its return must
then work for 0.25 s before it is used. That time doubles with each further failure, up to 4 s.

# DRAINS AND THE STATE FILE

*headgatectl drain* keeps new connections from a sensor, unless all the others in its group go down. Drains, and the shunts
of *headgatectl shunt*, are kept in a state file, and are in force from the first frame after a restart or a crash. A shunt still ends
when it would have. Those of a sensor or group that is no longer configured are forgotten.

*headgatectl* returns once the change is in the file. On a full disk the change still takes effect, *status* shows an alarm, and it is
written when there is room. The file is text, with a version and a checksum on each line. If it is damaged, or is of another version
or user, headgate says so, keeps it under a name that ends in _.damaged_, and starts without it. If only its last line is cut, the lines before it
still hold.

Live connections stay with their sensors over a restart or a crash. The hash sees to that for most. The others began before a drain,
a failover or a reload changed the placement, or while a sensor was down, or were placed by *balanced*. headgate lists those in a second file two seconds after the
change (at once for a drain), every 30 s while any of them lasts, and when it stops. So a crash can move only what began, or was changed,
since the last list. To change sensors, weights or keys without moving a connection, reload rather than restart.

A reader that is new knows no connection, so those of rings, and of sensors that are still down 3 s after the start (or after their port's link came up), are placed afresh unless
their sensor is draining. The second file has a version and checksums too. If it is damaged, or is of another version or user, headgate says
so and starts without the lists that it cannot trust.

# RELOADING

A reload can add and remove sensors, and change all their parameters. If any sensor cannot be opened, nothing changes.

- A removed sensor gets what was already on its way, and is closed half a second later.
- A sensor that changes its group counts from 0 there.
- A removed ring stays until a restart, and counts towards the 256, because a reader may still use it. That reader carries on if the
  ring is added again. Rings that a higher *threads* adds are down until Suricata restarts with what *headgatectl attach* prints.
- More rings, taps and files make every queue shorter. A reload that would leave a queue fewer than 128 frames is refused, which
  cannot happen with the default *--buffers*.
- A *port:* sensor can take any port that the EAL has.

# LONG FRAMES

Wrapping adds 14 bytes, so a full-size frame does not fit a sensor network with an MTU of 1500. The daemon cuts such a frame into
pieces, and the agent joins them. That costs a copy and a second packet. An MTU of 1522 avoids it for ordinary frames with up to two
VLAN tags, and one of 9216 for all.

The daemon takes the path's MTU as 1500 until a longer probe is answered. It searches for a higher one each minute, and a switch may
count those few probes as errors. If the path's MTU shrinks, long frames are lost for 200 ms, and then the search starts again.
*mtu=*, from 576 to 9216, fixes the MTU instead.

# SEVERAL DAEMONS

Up to 64 daemons can feed one agent through a switch. A daemon counts once for each of the agent's inputs that it feeds.
The daemons need not know of each other. They choose the same sensor, even if each sees only one direction, provided that
they use *hash* placement and have the same sensors, weights, *key*, *home*, *tunnels* and
*tunnel-ports*. Names and order do not matter. Reload and drain on all of them, because a connection that begins while they differ can
stay split. No daemon wraps another's frames, and an agent takes only frames for its own MAC, so a flooding switch causes no duplicates.

# SEE ALSO

*headgate*(8), *headgate-readers*(7), *headgate-overload*(7), *headgate-agent*(8)
