headgate-rules(5)

# NAME

headgate-rules - which traffic headgate keeps from the sensors

# DESCRIPTION

A rules file has one rule a line, and *#* starts a comment. The first rule that matches wins, and traffic that matches
none passes. *-F* and *-T* come first, and then the *--rules* files in order. A group's own rules see what those passed.

```
pass host 10.0.5.7
drop between 10.1.0.0/16 and 10.9.0.4 proto tcp port 873
drop host list cdn.netset port 443 log
shunt encrypted
```

A rule is an action, then conditions that must all hold, in any order and each at most once. A last word *log* puts each
connection that meets the rule into the history. *headgate --check* validates the files, *headgate-split*(1) tries them on a
capture, and *headgatectl*(1) has *reload*, *rules* and *explain*.

# ACTIONS

- *pass* delivers the frame.
- *drop* does not. A bare *drop* ends an allow-list, and also drops frames that are not IP.
- *shunt after* _N_ delivers a connection's first _N_ packets with payload, both directions together.
- *shunt encrypted* delivers the handshakes of TLS, QUIC and SSH but not their ciphertext, and all other traffic whole.

# CONDITIONS

An _END_ is an IPv4 or IPv6 address or prefix, a MAC address, *list* _FILE_ or *any*. _PORTS_ is a port or a range such as
5000-5100, and matches only TCP, UDP, UDP-Lite and SCTP.

- *host* _END_ matches the source or the destination, and *between* _END_ *and* _END_ matches the two in either direction.
- *port* _PORTS_ matches either port, whichever side *host* matched.
- *from* _END_, *to* _END_, *sport* _PORTS_ and *dport* _PORTS_ match one direction, so the sensors still get the other.
- *proto* _NAME_ matches the IP protocol, after IPv6 extension headers and AH. It is a number, or tcp, udp, sctp, udplite, icmp,
  icmp6, igmp, gre, esp, ipip, ipv6, ospf, pim or vrrp.
- *vlan* _ID_ matches any of a frame's first 12 tags. _ID_ is from 0 to 4095.
- *ethertype* _TYPE_ matches any EtherType before the IP header, such as 0x88cc.
- *bpf "*_EXPRESSION_*"* matches a *pcap-filter*(7) expression, which never looks into tunnels. It sees the frame without its
  tags and labels, in *len* too, unless it has the word *vlan*, *mpls* or *pppoes*. Host names are looked up at each load.

Rules see inside a tunnel only if both its ends are in *--home*. They see an ICMP error's own header, and a fragment shares its
datagram's verdict. *headgate-conversations*(7) has the details.

A line that starts with *@* is a drop rule as l3fwd-acl and ClassBench write it, for IPv4 or IPv6. It has the source, the
destination, their ports, and the protocol with a mask. The range 0 : 65535 also matches packets without ports. ClassBench's last
column, of flags, is ignored, with a notice if it would have selected any.

	@10.0.0.0/8 0.0.0.0/0 0 : 65535 80 : 80 6/0xff

# LISTS

A list is a file with one IP address or prefix a line, as FireHOL and Spamhaus publish them. *#* and *;* start comments. Its name
is relative to the rules file, and needs quotes if it has spaces. A list loads far faster than a rule for each address.

# SHUNTS

A *shunt* rule takes only the conditions that mean both directions: *host*, *between*, *port*, *proto*, *vlan* and *ethertype*.
No shunt, whether by rule, by *--shunt-after* or on request, removes a SYN, a FIN, an RST, an ICMP error, or what a tunnel from
outside *--home* carries. A *shunt* rule also passes QUIC's long headers.

## By count

A SYN starts the count again, so a new connection on the same ports is seen. A forged RST changes nothing.

*Shunting by count lets an intruder hide anything by sending it late.* After _N_ packets of one byte each, the sensor sees only
the connection's end, and file hashes and byte counts are wrong. Likewise, a shunted pair of hosts hides anyone who can forge
their addresses. Prefer *shunt encrypted*, and give a flow exporter a group without shunts.

## What shunt encrypted keeps

It knows the protocols by their bytes, on any port. It reads lengths and sequence numbers, and neither reassembles nor decrypts.
It shunts nothing until both sides have finished the handshake and, under TCP, have acknowledged the other's.

- Of SSL 3 to TLS 1.3, the sensor gets the handshake, each side's first application data, and every record of another type, such
  as alerts. If a record's header is lost or late, it gets everything until two headers in a row have been found again.
- Of SSH 2, it gets the banners, the key exchange, and the next 32 KB of each side, in which Zeek counts logins.
- Of QUIC 1, QUIC 2 and the drafts from 23 on, it gets every datagram that starts with a long header, each side's first with a short
  header, and those that lack the connection's ID. It also gets STUN, and whatever does not look random in its first 64 bytes.
  After six datagrams in a row from one side that do not look random, it gets all the rest.

ACKs for shunted data are shunted too, and fragments never are. These pass whole:

- Other protocols, even on port 443. That includes STARTTLS, TLS through a proxy's CONNECT, DTLS and Google's old QUIC.
- A connection whose start headgate did not see, in both directions, while the rule was in force.
- A connection whose handshake was fragmented, cut by a snap length, or so far out of order that a header was missed.
- TLS with a NULL cipher, and TLS from the first byte that is not part of a record.
- SSH in which either side offers the cipher *none*.

## What shunt encrypted can hide

One side alone cannot get a connection shunted, because the other must answer with its own half of the handshake. A service that
merely echoes does not do that. After a real handshake, one side can send text that is framed as ciphertext, which its peer rejects.

Two hosts that fake a handshake together can hide cleartext after it. They must frame it as TLS records, or put QUIC's short
header and 64 random bytes before it; after SSH they can send anything. Two hosts can also hide cleartext by changing to a null
cipher in a second handshake, because that handshake is encrypted. One host can do the same if it can forge its peer's packets past
the mirror, or make the peer send bytes of its choosing from the first on.

# SAFEGUARDS

A mistake in a file must not blind the sensors, so:

- A rule that can never match is an error, such as IPv4 with IPv6, a reversed range, or a port with *proto icmp*.
- A prefix with host bits set, such as 10.0.0.8/28, is an error. In *@* lines the bits are cleared, and in lists too, with a notice.
- A drop list skips an entry that covers a whole *--home* prefix, with a notice. Public lists often include 10.0.0.0/8.
- A drop list skips an entry that looks cut off, such as /2 for /24, with a notice. That is an entry shorter than /16 (/32 in IPv6)
  with host bits set, or one of /1 to /3 (/12 in IPv6) that ends the file without a newline.
- An empty list gets a notice, and so do rules that follow one which matches everything.

Tabs, CRLF, a byte-order mark and letter case, except in a file's name, change nothing. UTF-16, curly quotes, non-breaking spaces
and compressed files get an error that names them.

# LIMITS AND COST

There can be 100,000 rules in all. The top level and each group can have 2,000,000 list entries, where a list that both *pass* and
*drop* rules name counts twice. A line can have 8,192 bytes, and a file 256 MiB. Rules lie in ordinary memory. A reload needs room
for the old and the new set, and the process keeps that room.

Rules on addresses, lists, ports and protocols run once for each direction of a connection. Rules with a MAC, *vlan* or *ethertype*
run on every frame that has one of the values named. Each *bpf* rule runs on every frame. Where more than eight rules differ only
in overlapping port ranges, the later ones are tried in turn. Matching uses AVX-512 where the CPU has it, unless the EAL flag
*--force-max-simd-bitwidth=128* is given.

# SEE ALSO

*headgate*(8), *headgatectl*(1), *headgate-conversations*(7), *headgate-history*(5)
