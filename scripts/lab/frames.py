"""Frames with right checksums, built from bytes: a hundred times as fast as scapy."""

import random
import socket
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

ICMP, TCP, UDP, GRE = 1, 6, 17, 47
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
IPV4, IPV6, VLAN = 0x0800, 0x86DD, 0x8100
MACS = bytes.fromhex("02aa00000001 02aa00000002")
SEGMENT = 1460


def address(text: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)


def checksum(data: bytes) -> bytes:
    total = int.from_bytes(data + b"\0" * (len(data) % 2), "big")
    return (0xFFFF - total % 0xFFFF if total % 0xFFFF else 0).to_bytes(2, "big")


def ethernet(ethertype: int, payload: bytes) -> bytes:
    return (MACS + ethertype.to_bytes(2, "big") + payload).ljust(60, b"\0")


def tagged(frame: bytes, *vlans: int) -> bytes:
    return frame[:12] + b"".join(struct.pack("!HH", VLAN, vlan) for vlan in vlans) + frame[12:]


def ip(source: str, target: str, protocol: int, payload: bytes, ident: int = 0, fragment: int = 0) -> bytes:
    """An IPv4 or IPv6 frame. ident and fragment are IPv4's fields."""
    addresses = address(source) + address(target)
    if ":" in source:
        return ethernet(IPV6, struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + addresses + payload)
    start = struct.pack("!HHHHBB", 0x4500, 20 + len(payload), ident, fragment, 64, protocol)
    return ethernet(IPV4, start + checksum(start + addresses) + addresses + payload)


def _transport(source: str, target: str, protocol: int, before: bytes, after: bytes) -> bytes:
    """A frame whose transport checksum stands between before and after."""
    pseudo = address(source) + address(target) + struct.pack("!HH", protocol, len(before) + 2 + len(after))
    check = checksum(pseudo + before + after)
    if protocol == UDP and check == b"\0\0":
        check = b"\xff\xff"
    return ip(source, target, protocol, before + check + after)


def udp(source: str, target: str, sport: int, dport: int, payload: bytes = b"") -> bytes:
    return _transport(source, target, UDP, struct.pack("!HHH", sport, dport, 8 + len(payload)), payload)


def tcp(
    source: str,
    target: str,
    sport: int,
    dport: int,
    payload: bytes = b"",
    flags: int = ACK,
    seq: int = 1,
    ack: int = 1,
) -> bytes:
    header = struct.pack("!HHIIBBH", sport, dport, seq, ack if flags & ACK else 0, 0x50, flags, 65535)
    return _transport(source, target, TCP, header, b"\0\0" + payload)


def vxlan(frame: bytes, source: str, target: str, vni: int = 1) -> bytes:
    return udp(source, target, 49152, 4789, struct.pack("!II", 8 << 24, vni << 8) + frame)


def icmp_error(frame: bytes, router: str) -> bytes:
    """What a router answers to an untagged IPv4 frame whose time to live ran out."""
    start, rest = bytes([11, 0]), bytes(4) + frame[14:42]
    return ip(router, socket.inet_ntoa(frame[26:30]), ICMP, start + checksum(start + rest) + rest)


def fragments(frame: bytes, size: int, ident: int) -> list[bytes]:
    """An untagged IPv4 or IPv6 frame in fragments of size bytes, a multiple of 8."""
    ends, body = endpoints(frame), _ip_payload(frame)
    pieces = []
    for offset in range(0, len(body), size):
        more, piece = offset + size < len(body), body[offset : offset + size]
        if ":" in ends.source:
            header = struct.pack("!BxHI", ends.protocol, offset | more, ident)
            pieces.append(ip(ends.source, ends.target, socket.IPPROTO_FRAGMENT, header + piece))
        else:
            pieces.append(ip(ends.source, ends.target, ends.protocol, piece, ident, more << 13 | offset // 8))
    return pieces


def conversation(
    client: str,
    server: str,
    sport: int,
    dport: int,
    request: bytes = b"ping",
    response: bytes = b"pong",
    vlans: tuple[Sequence[int], Sequence[int]] = ((), ()),
) -> list[bytes]:
    """A whole TCP connection. vlans has the tags of the client's frames and of the server's."""
    ends = [(client, server, sport, dport), (server, client, dport, sport)]
    sequence = [1000, 500_000]
    result = []

    def say(side: int, flags: int, payload: bytes = b"") -> None:
        frame = tcp(*ends[side], payload, flags, sequence[side], sequence[1 - side])
        result.append(tagged(frame, *vlans[side]))
        sequence[side] += len(payload) + bool(flags & (SYN | FIN))

    say(0, SYN)
    say(1, SYN | ACK)
    say(0, ACK)
    for side, message in enumerate((request, response)):
        for offset in range(0, len(message), SEGMENT):
            say(side, PSH | ACK, message[offset : offset + SEGMENT])
            say(1 - side, ACK)
    say(0, FIN | ACK)
    say(1, FIN | ACK)
    say(0, ACK)
    return result


def hosts(number: int) -> tuple[str, str]:
    """A client in 10.0.0.0/10 and a server in 172.16.0.0/12: another pair for each number below 4M."""
    client, server = 0x0A000001 + number, 0xAC100001 + number * 7919 % 0xFFFFE
    return socket.inet_ntoa(client.to_bytes(4, "big")), socket.inet_ntoa(server.to_bytes(4, "big"))


def interleave(conversations: Iterable[Sequence[bytes]], seed: int = 1) -> list[bytes]:
    """Mix conversations at random, each in its own order."""
    turns = []
    for frames in conversations:
        turns += [iter(frames)] * len(frames)
    random.Random(seed).shuffle(turns)
    return [next(turn) for turn in turns]


class Endpoints(NamedTuple):
    source: str
    target: str
    sport: int
    dport: int
    protocol: int

    def connection(self) -> "Endpoints":
        """The same for both directions."""
        return min(self, Endpoints(self.target, self.source, self.dport, self.sport, self.protocol))


def _ip_payload(frame: bytes) -> bytes:
    if frame[14] >> 4 == 6:
        return frame[54 : 54 + int.from_bytes(frame[18:20], "big")]
    return frame[34 : 14 + int.from_bytes(frame[16:18], "big")]


def endpoints(frame: bytes) -> Endpoints:
    """Of a TCP or UDP frame with no tunnel, IP option or extension header."""
    while frame[12:14] in (b"\x81\x00", b"\x88\xa8"):
        frame = frame[4:]
    if frame[14] >> 4 == 6:
        family, source, target, protocol = socket.AF_INET6, frame[22:38], frame[38:54], frame[20]
    else:
        family, source, target, protocol = socket.AF_INET, frame[26:30], frame[30:34], frame[23]
    sport, dport = struct.unpack_from("!HH", _ip_payload(frame))
    return Endpoints(
        socket.inet_ntop(family, source), socket.inet_ntop(family, target), sport, dport, protocol
    )


def by_connection(frames: Iterable[bytes]) -> dict[Endpoints, list[bytes]]:
    connections: dict[Endpoints, list[bytes]] = {}
    for frame in frames:
        connections.setdefault(endpoints(frame).connection(), []).append(frame)
    return connections
