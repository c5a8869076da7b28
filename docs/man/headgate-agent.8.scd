headgate-agent(8)

# NAME

headgate-agent - unwrap headgate's frames and spread them over local sensors

# SYNOPSIS

*headgate-agent* [_EAL flags_ *--*] [_options_]

# DESCRIPTION

*headgate-agent* runs on a sensor host. From its *--input* it takes the frames that *headgate*(8) wrapped
for that port's MAC, unwraps them and spreads them over local sensors. Other frames count as *foreign*.

It answers the daemon's health probes, and is ready only while each of its groups has a reader. Given no
*--key*, *--home*, *--tunnels* or *--tunnel-port*, it adopts the daemon's from those probes. It spreads
independently of the daemon.

# OPTIONS

The options, sensors, EAL flags, signals and exit statuses are those of *headgate*(8). *--ethertype* must
equal the daemon's. These options are its own:

*-r*, *--ring* _NAME_
	Short for *--sensor ring:*_NAME_. Repeatable.

*--optional*
	Be ready even if a group has no reader, as long as another has. In a file, *optional: true* can mark
	single groups.

# FILES

_$RUNTIME_DIRECTORY/headgate-agent.sock_
	The control socket. Without that variable it is _/run/headgate-agent/headgate-agent.sock_ for root, and
	_$XDG_RUNTIME_DIR/headgate-agent/headgate-agent.sock_ for others.

DPDK's file prefix is *headgate-agent* by default, so a daemon and an agent can share a host.

# EXAMPLES

Suricata with four threads:

```
headgate-agent -l 0,1 -- -i 0000:5e:00.0 -s suricata:ids,threads=4
```

Four Zeek workers, without hugepages:

```
headgate-agent -i eth1 -s feed:zeek,count=4
```

Two rings for ipfixprobe, behind a kernel interface:

```
headgate-agent -i eth1 -r rx0 -r rx1
```

# SEE ALSO

*headgate*(8), *headgate.yaml*(5), *headgatectl*(1)
