headgate.service(5)

# NAME

headgate.service - the systemd units of headgate, its agent and their readers

# DESCRIPTION

The package adds the users *headgate* and *headgate-reader*, and starts and enables nothing. An upgrade restarts nothing. Removing
the package stops the units; run *headgate-host undo* first, or the cores and NICs stay taken.

*headgate*, *headgate-agent*
	These are the _primaries_, from which the other units get their frames. They read _/etc/headgate/headgate.yaml_ and
	_/etc/headgate/agent.yaml_. Each keeps its state and history in _/var/lib/PROGRAM_, and has the control socket
	_/run/PROGRAM/PROGRAM.sock_, which root and the group *headgate* may use. *systemctl reload* waits for the result, and fails if the
	file was refused. systemd restarts a primary that exits or misses its watchdog for 10 s. It also tries a failed start again each second,
	since an interface, a mount or a list may be missing only for a moment.

*headgate-suricata@*_NAME_, *headgate-ipfixprobe@*_NAME_
	These run the reader of the sensor _NAME_, with the settings that *headgatectl attach* gives at each start. Once enabled, they stop
	and start with their primary. *OPTIONS=* in _/etc/headgate/suricata-NAME.env_ or _/etc/headgate/ipfixprobe-NAME.env_ adds options.
	Suricata reads _/etc/suricata/suricata.yaml_, and its rules must be readable by the user *headgate*. *systemctl reload* makes it
	read them again. Suricata 8 keeps its Hyperscan cache in _/var/cache/PROGRAM/NAME_.

*headgate-feed@*_NAME_
	This runs the *COMMAND=* in _/etc/headgate/feed-NAME.env_ on the feed _NAME_. It does not stop with the primary.

Behind an agent, the readers' units are *headgate-agent-suricata@*, *headgate-agent-ipfixprobe@* and *headgate-agent-feed@*. A reader
runs in _/var/log/PROGRAM/NAME_. _/etc/logrotate.d/headgate_ keeps 14 days of Suricata's _eve.json_, _fast.log_ and
_suricata.log_ there. Other files, such as _stats.log_ and those of Zeek, are yours to rotate.

# THE SANDBOX

All units have a system call filter and a read-only file system. So give a *pcap:* sensor a full path in _/var/lib/PROGRAM_, or add
*ReadWritePaths=* with *systemctl edit*. IP sockets stay open for metrics and flow export, and memory can be written and then executed,
for Suricata's patterns.

The primaries and the readers of rings run as *headgate*, and share memory, so the sandbox does not protect them from each other. They
may lock memory, use the VFIO devices of the plan, and write to _/dev/hugepages_, which a primary's start makes sticky and writable for
the group *headgate*. The primaries have CAP_NET_RAW, for kernel interfaces. The unit of a feed starts as root and runs its command as
*headgate-reader*, which has none of this and cannot reach the control socket.

A primary's start raises *net.core.rmem_max* to 16777216 if it is lower, so that long frames from a kernel interface have room to wait.

# CAPABILITIES

*headgate-host apply* adds CAP_NET_ADMIN if its plan has a kernel interface, a Mellanox card or a *tap:* sensor. To use a *tap:* sensor
without *apply*, add this with *systemctl edit headgate*:

```
[Service]
CapabilityBoundingSet=CAP_NET_ADMIN
AmbientCapabilities=CAP_NET_ADMIN
ReadWritePaths=/proc/sys/net
```

# SEE ALSO

*headgate*(8), *headgate-host*(8), *headgate-readers*(7)
