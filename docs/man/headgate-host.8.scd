headgate-host(8)

# NAME

headgate-host - prepare a server for headgate or its agent

# SYNOPSIS

*headgate-host check* [*-c* _FILE_]...

*headgate-host plan*|*apply* [*-i* _NIC_] [*-c* _FILE_] [_options_]

*headgate-host undo* [*--role* _ROLE_]

*headgate-host realtime* _PID_

# COMMANDS

*check*
	Compares the running machine with the configuration files in /etc/headgate,
	or with those given by *-c*: hugepages, IOMMU, drivers, ice's firmware,
	mlx5's libraries, isolation, NUMA
	locality, hyperthread siblings, IRQ affinity and governor. _FAIL_ keeps
	headgate from starting and _warn_ costs speed; each comes with its cure.
	Without a configuration it lists the NICs.

*plan*
	Prints a configuration file, with the cores, the memory of each node and the
	kernel parameters as comments. It changes nothing.

*apply*
	Writes the plan into the files below and runs *update-grub*(8). It takes
	effect at the next boot. It refuses a NIC that has an address or a route, or
	that carries a VLAN, bond or bridge, and never replaces a file that was
	written or edited by hand. One machine can hold a plan for each role.

	Once you have edited the configuration file, run *apply* again, without
	*-i*. It plans for what the file now says, and changes there only the cores,
	NICs and memory under *eal*. Options still
	replace their keys, but not one that you edited.

*undo*
	Removes what *apply* wrote, except files that were edited since. Disable the
	services too, and reboot.

*realtime*
	Puts each thread of _PID_ that has an isolated CPU to itself under
	SCHED_FIFO, except the main thread. The units run it after
	*apply --realtime*.

# OPTIONS

*--role* daemon|agent
	The program to plan for. The default is the daemon.

*-c, --config* _FILE_
	Plans for the inputs, outputs, sensors, groups, *buffers* and *flows* of this
	configuration file, and for as many forwarding cores as its *eal* names.
	Other options replace its top-level keys. *apply* installs a copy, with full
	paths. Without *-i* and *-c*, the installed file is taken.

*-i, --input* _NIC_, *-o, --output* _NIC_
	By PCI address or interface name. Repeatable. Once a NIC is on vfio-pci it
	has only its address. An input may end in *,mtu=*_N_, as for *headgate*(8).

*--kernel*
	Leave the NICs that are named by their interfaces with the kernel, so that they
	keep their addresses. An interface without a PCI card, such as a bond, and one
	that a configuration file names always stay there.

*-s, --sensor* _SENSOR_
	As for *headgate*(8). Repeatable. Each kind sees all the traffic, unless
	_,group=NAME_ says otherwise. Each Suricata thread, ring, feed and tap gets a
	core, and the NIC of a _port:_ sensor is bound like an output.
	The default is _suricata:ids_, with a thread on each core left on the
	inputs' node, up to 16.

*--cores* _N_
	Forwarding cores. The default is four an input, or as many as the sensors
	leave on the inputs' node; with the default sensor, a quarter of that node.

*--buffers* _N_, *--flows* _N_, *--idle* sleep|spin
	As for *headgate*(8), but in plain digits. *--buffers* also sizes the
	hugepages, and the plan leaves room in ordinary memory for *--flows*.

*--rule-memory* _MB_
	The size of the compiled rules. The plan leaves twice this in ordinary memory,
	for reloads. The default is 1024, enough for the most rules allowed, and 64 for an agent.

*--realtime*
	Runs the forwarding threads under SCHED_FIFO, and turns off the kernel's
	real-time throttling.

*--topology* _FILE_
	Plans for the machine that *lstopo*(1) recorded in this XML file.

*--root* _DIR_
	Finds /etc, /var, /sys and /proc under _DIR_, and does not run *update-grub*.

*-h, --help*, *--version*
	Print the usage, or the version.

# FILES

/etc/headgate/headgate.yaml, /etc/headgate/agent.yaml
	The configuration.

/etc/default/grub.d/headgate.cfg
	Hugepages, IOMMU, isolation, IRQ affinity and governor.

/etc/driverctl.d/pci-_ADDRESS_, /etc/udev/rules.d/90-headgate.rules
	Bind a NIC to vfio-pci, and give it to the group headgate.

/etc/systemd/system/headgate\*.service.d/headgate-host.conf
	The units' NICs, capabilities, scheduling and CPUs.

/etc/sysctl.d/90-headgate.conf
	Real-time throttling.

/var/lib/headgate-host/applied.json
	What was applied.

# EXIT STATUS

0 when done. 1 when it failed, or *check* found a _FAIL_. 2 for bad usage, or a
request that the machine cannot meet.

# EXAMPLES

Suricata on the machine that has the mirror port:

```
headgate-host apply -i enp59s0f0
systemctl enable headgate headgate-suricata@ids
reboot
```

A plan for a sensor host, made elsewhere. Suricata and the reader of the ring
each see all of its traffic:

```
headgate-host plan --topology sensor.xml --role agent -i 0000:3b:00.0 \\
    -s suricata:ids,threads=8 -s ring:probe
```

# SEE ALSO

*headgate*(8), *headgate-agent*(8), *headgatectl*(1), *driverctl*(8)
