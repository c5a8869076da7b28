headgate-count(1)

# NAME

headgate-count - a minimal sensor that counts what is in headgate's rings

# SYNOPSIS

*headgate-count* [_EAL flags_ *--*] *-r* _NAME_... [*-w* _FILE_] [*--burn* _DURATION_] [*--pause* _DURATION_]

# DESCRIPTION

*headgate-count* reads *ring:* sensors of *headgate* or *headgate-agent*, as a DPDK secondary process on
one lcore. It needs the primary's user, *--file-prefix* and *RUNTIME_DIRECTORY*. The default prefix is
that of *headgate-agent*. A ring must have only one reader.

It prints a line once it is reading, and sleeps while the rings are empty. On SIGINT or SIGTERM, or when
the primary ends, it prints its totals. The time runs from the first frame to the last.

```
reading 1 ring
ring probe: 1000000 packets, 60000000 bytes
read 1000000 packets, 60000000 bytes in 1.000 s: 1.000 Mpps, 0.480 Gbit/s
```

# OPTIONS

*-r*, *--ring* _NAME_
	The ring of the sensor *ring:*_NAME_. Repeatable.

*-w*, *--write* _FILE_
	Write the frames to a new pcap file, stamped with the time of reading. It overwrites nothing.

*--burn* _DURATION_
	Spin for this long on each packet, as a slow sensor would: from 1us to 1s.

*--pause* _DURATION_
	Sleep for this long whenever the rings are empty, so that other programs get the CPU: from 1us to 10ms.

*-h*, *--help*; *-V*, *--version*
	Print the help or the version.

# EXIT STATUS

The status is 0 after a signal, 1 if the primary has ended or after another failure, and 2 for bad usage.

# EXAMPLES

Count two of the daemon's rings:

	headgate-count --file-prefix=headgate -- -r probe0 -r probe1

Play a slow sensor, whose buffers the daemon reclaims as soon as it exits:

	headgatectl run probe -- headgate-count --file-prefix=headgate -- -r probe --burn 5us

# SEE ALSO

*headgate*(8), *headgate-agent*(8), *headgatectl*(1), *headgate-gen*(1)
