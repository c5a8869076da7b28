headgate-host(8)

# NAME

headgate-host - prepare a server for headgate or its agent

# SYNOPSIS

*headgate-host check* [*-c* _FILE_]...

*headgate-host plan*|*apply* [*-i* _NIC_] [*-c* _FILE_] [_options_]

*headgate-host undo* [*--role* _ROLE_]

# COMMANDS

*check*
	Compares the running machine with the files in /etc/headgate, or those given by *-c*. It looks at hugepages, the IOMMU, drivers and
	their firmware, isolation, NUMA locality, hyperthreads, IRQ affinity and the governor. A _FAIL_ keeps headgate from starting and a
	_warn_ costs speed; each comes with its cure. Without a configuration, it lists the NICs.

*plan*
	Prints a configuration file, with the cores, memory and kernel parameters as comments. It changes nothing.

*apply*
	Writes the plan into the files below and runs *update-grub*(8), for the next boot. With another boot loader, copy the kernel
	parameters from *plan*. It refuses a NIC that has an address or a route, or carries a VLAN, bond or bridge. It never replaces a file
	that was written or edited by hand. One machine can hold a plan for each role.

	After you have edited the configuration, run *apply* again without *-i*. It plans for what the file now says, and changes only the
	cores, NICs and memory under *eal*. An option on the command line replaces its key in the file, unless you have edited that key.

*undo*
	Removes what *apply* wrote, except files that were edited since. Disable the services too, and reboot.

*realtime* _PID_
	Puts each thread of _PID_ that has an isolated CPU to itself under SCHED_FIFO, except the main thread. The units run this after
	*apply --realtime*.

# OPTIONS

*--role* daemon|agent
	Plan for this program. The default is the daemon.

*-c, --config* _FILE_
	Plan for the ports, sensors, *buffers* and *flows* of this file, and for as many forwarding cores as its *eal* names. Other options
	replace its top-level keys. *apply* installs a copy, with full paths. Without *-i* and *-c*, the installed file is taken.

*-i, --input* _NIC_[*,mtu=*_N_]; *-o, --output* _NIC_
	Use this NIC, by PCI address or interface name. Repeatable. Once a NIC is on vfio-pci, it has only its address.

*--kernel*
	Leave the NICs that are named by their interfaces with the kernel, so that they keep their addresses. An interface without a PCI
	card, such as a bond, always stays there, and so does one that a configuration file names.

*-s, --sensor* _SENSOR_
	Add a sensor, as for *headgate*(8). Repeatable. The NIC of a *port:* sensor is bound like an output. The default is *suricata:ids*,
	with a thread for each core that is left on the inputs' node, up to 16.

*--cores* _N_
	Forward on this many cores. The default is four for each input, or as many as the sensors leave on the inputs' node. With the default
	sensor, it is a quarter of that node.

*--buffers* _N_, *--flows* _N_, *--idle* sleep|spin
	These are as for *headgate*(8), but in plain digits. The plan makes room for them.

*--rule-memory* _MB_
	Leave room for compiled rules of this size. The default is 1024, which is enough for the most rules allowed, or 64 for an agent.

*--realtime*
	Run the forwarding threads under SCHED_FIFO. This also turns off the kernel's real-time throttling, which would stop each lcore for
	50 ms a second. Kernel work that is bound to such a CPU then waits for as long as the lcore spins, and so does whatever needs that
	work. Use it only if isolation alone still loses packets.

*--topology* _FILE_
	Plan for the machine that *lstopo*(1) recorded in this XML file.

*--root* _DIR_
	Find /etc, /var, /sys and /proc under _DIR_, and do not run *update-grub*.

*-h, --help*; *--version*
	Print the usage or the version.

# THE PLAN

The system and the main lcore get the machine's first core, and the first core of each node that has four or more. Forwarding gets whole
cores on the inputs' nodes, whose hyperthreads stay idle. Each Suricata thread, ring, feed and tap gets a core, on the same node while it
has any; the plan notes what must sit on another. A machine with too few cores is refused, but can run headgate from a hand-written file.

The kernel parameters *isolcpus*, *nohz_full* and *rcu_nocbs* keep other tasks, the timer tick and RCU callbacks off the forwarding cores.
*irqaffinity* keeps interrupts off them and off the sensors' cores, and all cores get the governor *performance*. An isolated lcore spins,
so *top*(1) shows it at 100%, while *headgatectl top* shows its true load.

Each node with an input gets 486 MB of hugepages for buffers, unless *--buffers* is given. It gets 64 MB more for each forwarding core,
and 15 MB for each receive queue, or 57 MB on a Mellanox or Broadcom card. Each node in use gets 128 MB for rings and descriptors, and the
first input's node gets 32 MB for what a reload adds. Pages are 1 GB if the CPU has them and every node has 16 GB, and otherwise 2 MB.
A plan takes at most three quarters of a node, counting ordinary memory for twice *--rule-memory* and for *--flows* if that is given.

# FILES

- /etc/headgate/headgate.yaml and /etc/headgate/agent.yaml are the configuration.
- /etc/default/grub.d/headgate.cfg has the kernel parameters, and /etc/sysctl.d/90-headgate.conf the real-time throttling.
- /etc/driverctl.d/pci-_ADDRESS_ binds a NIC to vfio-pci, and /etc/udev/rules.d/90-headgate.rules gives it to the group headgate.
- /etc/systemd/system/headgate\*.service.d/headgate-host.conf has the units' NICs, capabilities, scheduling and CPUs.
- /var/lib/headgate-host/applied.json records what was applied.

# EXIT STATUS

The status is 0 when done, 1 after a failure or if *check* found a _FAIL_, and 2 for bad usage or a request that the machine cannot meet.

# EXAMPLE

Plan for a sensor host from elsewhere:

```
headgate-host plan --topology sensor.xml --role agent -i 0000:3b:00.0 \\
    -s suricata:ids,threads=8 -s ring:probe
```

# SEE ALSO

*headgate*(8), *headgate-agent*(8), *headgate.service*(5), *driverctl*(8)
