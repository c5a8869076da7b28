headgate-agent(8)

# NAME

headgate-agent - unwrap headgate's frames and spread them over local sensors

# SYNOPSIS

*headgate-agent* [_EAL flags_ *--*] [_options_]

# DESCRIPTION

*headgate-agent* runs on a sensor host. From its *--input* it takes the frames that *headgate*(8) wrapped for that port's MAC, unwraps
them, and spreads them over local sensors, independently of the daemon's choice. Other frames count as *foreign*.

It answers the daemon's probes, and is ready only while each of its groups has a reader. Unless it is given its own, it adopts the *key*,
*home*, *tunnels* and *tunnel-ports* of the first daemon that it hears, and turns to another daemon after 2 s of silence.

# OPTIONS

The options, sensors, EAL flags, signals and exit statuses are those of *headgate*(8). *--ethertype* must equal the daemon's. The control
socket, the state file and DPDK's file prefix are named after *headgate-agent*, so a daemon and an agent can share a host.

*-r*, *--ring* _NAME_
	This is short for *--sensor ring:*_NAME_. Repeatable.

*--optional*
	Be ready even if a group has no reader, as long as another has. In a file, *optional: true* can mark single groups.

# EXAMPLE

	headgate-agent -l 0,1 -- -i 0000:5e:00.0 -s suricata:ids,threads=4

# SEE ALSO

*headgate*(8), *headgate.yaml*(5), *headgatectl*(1), *headgate-sensors*(7)
