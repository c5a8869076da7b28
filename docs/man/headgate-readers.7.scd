headgate-readers(7)

# NAME

headgate-readers - how Suricata, ipfixprobe, Zeek and other programs read from headgate

# DESCRIPTION

A _reader_ is an unmodified program that takes the frames of a sensor on its own host. Its _primary_ is the daemon or agent that has
the sensor. *headgatectl attach* prints what a reader needs, and *headgatectl run* starts it.

# FEEDS

Any program that captures through a shared libpcap can read a feed, without privileges or hugepages. *headgatectl run* preloads
_libheadgate-pcap.so_, which opens the devices named feed:_NAME_ and leaves all others to libpcap. These commands are tested:

```
zeek -i feed:NAME
tcpdump -n -i feed:NAME
dumpcap -i feed:NAME -w FILE
suricata --runmode=workers --pcap=feed:NAME0 --pcap=feed:NAME1
ipfixprobe -i 'pcap;i=feed:NAME' -o text
softflowd -i 0:feed:NAME -n HOST:PORT
```

Suricata warns that it finds no such interfaces, and softflowd needs the "0:". A feed takes one reader and refuses a second, so put the
feeds of two programs in different groups. In a Zeek cluster, give each worker a feed and leave out *lb_method* and *lb_procs*.
zeekctl must run as root or in the group *headgate*.

The filter, snap length, time-stamp precision, timeout, non-blocking mode, selectable descriptor and *pcap_breakloop* work as on an
interface. The filter runs in the reader, and sees VLAN tags as in a file. *ps_drop*, which tcpdump calls "dropped by kernel", is what
headgate lost for this feed since the program opened it. Promiscuous mode, immediate mode and the buffer size are ignored. A feed
cannot send, has no monitor mode, and is in no list of devices.

## Restarts

- A reader that starts before its primary says that it waits, and tries every 25 ms.
- When the primary stops, crashes or is upgraded, or a reload removes the feed, the reader finishes what the feed holds and waits for
  it to return. Its descriptor stays the same. If the new primary has another layout version, the reader gets an error and must restart.
- When a reader ends, what it had not read waits for the next one, as *stranded*. Those frames are lost if the feed is closed first;
  the log has their number, and a reload adds it to *retired_lost*.
- When a reload changes a feed's *size*, the reader moves to the new queue. It keeps its connections if that takes under 2 s.

## Who may read

The primary's user and group can read any feed that has no reader. To confine a program to its own feeds, start it as root with
*headgatectl run* _NAME_ *--user* _USER_.

*run* leaves a small process named *feed-connector* behind, under the user who started it. That connects for the reader, and ends
with it. So a program can give up root by itself, as tcpdump does, and Debian's AppArmor profile for tcpdump needs no change.

A reader cannot write to its feed's frames, and sees no other memory of the primary. Successive readers of one feed map the same
memory, so use a new name when you hand a feed to somebody else.

# SHARED RINGS

The reader of a *ring:* or *suricata:* sensor is a DPDK secondary process, and gets frames without a copy. It needs the primary's user,
runtime directory, file prefix and exact DPDK version. The primary must use hugepages, without *--in-memory*. The reader can write to
all of the primary's memory.

## Suricata

The file that *attach* prints replaces three sections of _suricata.yaml_, and leaves the rules, outputs and HOME_NET alone. Give
*--include* its full path. Without that file Suricata would be a DPDK primary and probe every PCI device, so *headgatectl run* refuses
a *suricata* command whose file cannot be read.

- *dpdk* gets the primary's EAL settings, a thread for each ring, and a tiny pool, on which Suricata insists but which it never uses.
- *vlan* turns tracking off, because a mirror may tag a connection's two directions differently.
- *threading* names a CPU for each thread. They are neither isolated nor forwarding if there are enough. Edit them to use others.

Suricata decodes neither ERSPAN III nor GTP-U, so give its group *decap* for them.

Suricata 8 can hang as it stops, if its threads share their CPUs with other work. The units kill it after 20 s.

Threshold and scan rules count within one Suricata. If they matter, spread over several hosts with the key *home* or *remote*.

## ipfixprobe

*attach* prints a command with a *dpdk-ring* input for each ring, to which you add output and process plugins. If you raise an input's
burst size *b=*, raise *-q* with it. ipfixprobe decodes none of ERSPAN III, GTP-U, VXLAN and Geneve, so give its group *decap* for them.
It should count every packet, so keep shunts and *snaplen* out of its group.

ipfixprobe always keys flows by their VLAN id, so it exports two one-way flows if a connection's directions have different tags. Give
its group *strip-vlan*, unless your VLANs reuse addresses, whose flows would then merge. It never frees its last burst, so *reclaimed*
and *lost* can grow by that much even at a clean exit.

## When a reader ends

Start it again; the primary needs no restart. The primary only lends its buffers, and takes back what a reader held once that process
has exited. It also clears a dead Suricata's port and pool, without which no successor could start. For this it must know who may be
reading each ring:

- Suricata reads the rings of each *suricata:* sensor for which it has made its pool. ipfixprobe and *headgate-count* read the rings
  on their command lines.
- Any other program that *headgatectl run* started reads the rings named there.
- *dpdk-dumpcap* and *dpdk-proc-info* read none. Any other secondary process is assumed to read them all.

The primary learns this from _/proc_, so keep readers under its user and in its PID namespace. Otherwise one reader may delay the
return of another's buffers, and of the 158 KB that DPDK allocates for each reader. Buffers are never reused too early.

## When a reader is stopped

*headgatectl status* names a reader that a signal, a debugger or its cgroup's freezer has stopped. It keeps its buffers, since it may wake.
DPDK's shared heap cannot grow meanwhile, so the primary keeps 32 MB of hugepages spare, and other readers and reloads still work.
In three cases they do not, though forwarding, the probes of agents and all commands but *reload* go on:

- A reader is stopped where the primary's _/proc_ does not show it. After about ten starts, other readers
  cannot start until it runs or ends. *status* names it from then on.
- A reader is stopped while it holds one of DPDK's locks, as it starts or exits. No reader starts, and *reload* waits, until it runs.
- A reader is killed in that instant. The effect is the same until the primary restarts. *status* says so once the primary needs the
  lock, and the unit's watchdog then restarts it.

## When the primary ends

A ring's reader cannot follow to the next primary, so *headgatectl run* ends it. The old memory stays intact, so Suricata writes its logs
and exits cleanly. A new primary waits up to 2 s for the old readers, and then starts without them. Its log names those that remain,
which get no frames and hold their hugepages until you end them.

# TAP SENSORS

The interface of a *tap:* sensor exists until headgate stops or a reload removes it, so start its readers after headgate, and again
when it restarts. Each reader gets all of its frames, and needs a snap length of 9,216. An interface that exists already is refused.
headgate needs CAP_NET_ADMIN, _/dev/net/tun_, a writable _/proc/sys/net_, and the kernel modules sch_ingress and cls_bpf, which load
by themselves. An ingress filter discards each frame once the readers have it, so nothing reaches the host's services or a bridge.

The kernel takes every frame, however slow the reader is. So a slow reader causes neither shedding nor failover, and what it loses
shows only in its own figures. Each frame costs a system call and a copy, in a thread on the main lcore's CPUs. Prefer a feed.

# SEE ALSO

*headgatectl*(1), *headgate-sensors*(7), *headgate.service*(5)
