headgate-overload(7)

# NAME

headgate-overload - what headgate does when a sensor, a core or its connection table is full

# SHEDDING

A few huge connections usually carry most of the packets, and a sensor learns most from the start of a connection. So when a sensor
is too slow, headgate drops the later frames of the longest connections, and counts them as *shed*. This is always on. An intruder
who can overload a sensor can use it to hide the later part of a long connection, so alert on *shed*.

Each ring, *tap:* sensor, file and output port has a queue of up to 8,000 frames, in which a frame of over 2 KB takes eight places. A feed's
queue is measured in bytes. Every frame enters a queue that is at most 75% full. Above that, a frame enters only if its connection has
had few enough packets so far. That limit halves again and again as the queue fills, in 16 steps: it is 524,288 packets at 76%, 4,096
at 87.5%, 256 at 93.75%, and 16 when the queue is nearly full. A FIN or RST enters as if its connection were short. If short
connections alone fill the queue, frames are dropped blindly as *queue_full*, and you need more sensors.

# PARKING

A real SYN looks like one of a flood until it is answered, and a sensor that misses the handshake may ignore the connection. So
when a queue is over 75% full, the first packets of new connections may take only half of the slots that come free. Over 94% they
take none. These packets are SYNs, SYN-ACKs, and the first packet of a protocol without a TCP handshake, such as QUIC or DNS.

Those that find no slot are *parked*: headgate keeps a copy of up to three frames for each connection. When the handshake ends or
the second packet comes, it delivers them first and in order. They count as *shed* after 5 s of silence, or when newer ones push
them out. A lone SYN waits only 0.75 s, because its client repeats it.

Each sending lcore can park 262,144 connections and 32 MB of frames, in memory that it touches only under overload. A parked frame
is pushed out after about 80,000 other SYNs, which is 0.8 s in a flood of 100,000 a second. A slower handshake may lose its first packets.

# AN OVERLOADED WORKER

One worker lcore handles all the traffic between two hosts. When it falls behind, the lcores that feed it stop reading for a moment,
and the input holds the frames. If it stays behind for 8,192 frames while other traffic waits, they drop the frames of each pair of
hosts that makes over a sixteenth of its load. These count as *queue_full*, and the traffic of all other hosts goes on.
With one forwarding lcore, which is the default, all hosts lose frames, as *missed*.

# A FULL CONNECTION TABLE

*--flows* sets how many connections are tracked. The table takes its memory only as it fills, and a full table loses no frame.

A connection is _brief_ while it is TCP and has neither finished its handshake nor passed two other packets, or while it is of
another protocol and has had at most four packets. A brief or closed connection is forgotten after 30 s of silence, and any other
after *--flow-timeout*.

Brief connections may take twice as many entries as the others have. They never get over half of the table, or over three quarters
with balanced placement.

Further brief connections start in an overflow table, in which the newest replaces the oldest, and leave it once they are no longer
brief. So a flood of SYNs, probes or DNS queries pushes out no other connection. The overflow table is an eighth of the size, with at
most 524,288 entries a worker. While it is in use, balanced placement falls back on the hash.

When the table is 97% full, a connection that is no longer brief replaces one of the 32 entries around its place, which counts
as *evicted*. That is one that has ended, or else the one that has been idle longest, if that is over 30 s. If all are live, the
newcomer stays in the overflow table and its frames count as *untracked*. They are delivered as usual. It moves in as soon as another
entry can make way, even if it is silent. But if there is no room within 30 s of its last packet, it is forgotten, and a drain may
move it.

# SEE ALSO

*headgate*(8), *headgate-metrics*(7), *headgate-rules*(5)
