"""Seeded connections, and their frames in each encapsulation."""

import random
import struct
from collections.abc import Callable
from typing import NamedTuple

from .rules import IPV6_PREFIX, SERVICES, TCP, UDP, Rule, client, server, transport

IMIX = 0
IMIX_SIZES = (64,) * 7 + (594,) * 4 + (1518,)
FCS = 4
RSS_BUCKETS = 128
FEWEST_FRAMES = 4000
MACS = bytes.fromhex("020000000001 020000000002")
PCAP_PORT_MAC = b"\x02pcap\x00"
IPV4, IPV6 = b"\x08\x00", b"\x86\xdd"
GRE, VXLAN_PORT, GTPU_PORT = 47, 4789, 2152
OWN_ENDS, FOREIGN_ENDS = (0xC0A80001, 0xC0A80002), (0xC6336401, 0xCB007101)


class Flow(NamedTuple):
    source: int
    target: int
    sport: int
    dport: int
    protocol: int

    def backwards(self) -> "Flow":
        return Flow(self.target, self.source, self.dport, self.sport, self.protocol)


def _flow(rng: random.Random, rules: list[Rule]) -> Flow:
    """A random flow. One in five is built to match a rule, which then drops one of its directions."""
    flow = Flow(client(rng), server(rng), rng.randrange(1024, 65536), rng.choice(SERVICES), transport(rng))
    if not rules or rng.random() >= 0.2:
        return flow
    rule = rng.choice(rules)
    return Flow(
        rule.source | rng.getrandbits(32 - rule.source_length) if rule.source_length else flow.source,
        rule.target | rng.getrandbits(32 - rule.target_length) if rule.target_length else flow.target,
        rng.randint(*rule.sports) if rule.sports[0] else rng.randrange(7000, 65536),
        rng.randint(*rule.dports),
        rule.protocol or TCP,
    )


def _ipv4(source: int, target: int, protocol: int, payload: bytes) -> bytes:
    header = struct.pack("!HHIBBHII", 0x4500, 20 + len(payload), 0, 64, protocol, 0, source, target)
    checksum = -int.from_bytes(header) % 0xFFFF
    return header[:10] + checksum.to_bytes(2) + header[12:] + payload


def _udp(sport: int, dport: int, payload: bytes) -> bytes:
    return struct.pack("!HHHH", sport, dport, 8 + len(payload), 0) + payload


def _segment(flow: Flow, size: int) -> bytes:
    """A TCP or UDP segment that makes a frame of this size once Ethernet and IPv4 headers are added."""
    length = size - FCS - 14 - 20
    if flow.protocol == UDP:
        return _udp(flow.sport, flow.dport, bytes(length - 8))
    return struct.pack("!HHIIBBHI", flow.sport, flow.dport, 1, 1, 0x50, 0x10, 1000, 0).ljust(length, b"\0")


def _ipv6(flow: Flow, segment: bytes) -> bytes:
    addresses = b"".join((IPV6_PREFIX | end).to_bytes(16) for end in flow[:2])
    return struct.pack("!IHBB", 6 << 28, len(segment), flow.protocol, 64) + addresses + segment


# Each takes the inner IPv4 packet, and returns the outer IP protocol and the outer packet's payload.
TUNNELS: dict[str, Callable[[bytes], tuple[int, bytes]]] = {
    "vxlan": lambda ip: (UDP, _udp(49152, VXLAN_PORT, struct.pack("!II", 8 << 24, 256) + MACS + IPV4 + ip)),
    "gre": lambda ip: (GRE, bytes(2) + IPV4 + ip),
    "gtp-u": lambda ip: (UDP, _udp(GTPU_PORT, GTPU_PORT, struct.pack("!HHI", 0x30FF, len(ip), 1) + ip)),
}
LINKS = {
    "plain": MACS,
    "qinq": MACS + bytes.fromhex("88a8 0064 8100 000a"),
    "wrapped": PCAP_PORT_MAC + MACS[6:] + b"\xf1\xf0" + MACS,
}


def _frame(flow: Flow, size: int, shape: str, ends: tuple[int, int]) -> bytes:
    segment = _segment(flow, size)
    if shape == "ipv6":
        return MACS + IPV6 + _ipv6(flow, segment)
    packet = _ipv4(flow.source, flow.target, flow.protocol, segment)
    if shape in TUNNELS:
        return MACS + IPV4 + _ipv4(*ends, *TUNNELS[shape](packet))
    return LINKS[shape] + IPV4 + packet


def frames(flows: int, rules: list[Rule], size: int, shape: str, foreign: bool, seed: int) -> list[bytes]:
    """The frames of a capture that will be replayed in a loop.

    Every size and shape has the same flows in the same order. An encapsulation adds to the size.
    """
    rng = random.Random(f"flows {seed}")
    table = [_flow(rng, rules) for _ in range(flows)]
    turns = list(range(max(flows, FEWEST_FRAMES)))
    rng.shuffle(turns)
    near, far = FOREIGN_ENDS if foreign else OWN_ENDS
    capture = []
    for turn in turns:
        flow, ends = table[turn % flows], (near, far)
        if (turn // flows + turn % flows) & 1:
            flow, ends = flow.backwards(), (far, near)
        capture.append(_frame(flow, size or rng.choice(IMIX_SIZES), shape, ends))
    return capture


def _rss_hash(frame: bytes) -> int:
    """The Toeplitz hash of an untagged IPv4 frame's addresses, with the symmetric key."""
    addresses, key, result = int.from_bytes(frame[26:34]), int.from_bytes(b"\x6d\x5a" * 6), 0
    for bit in range(64):
        result ^= (addresses >> bit & 1) * (key >> bit + 1)
    return result & 0xFFFFFFFF


def of_queue(capture: list[bytes], queue: int, queues: int) -> list[bytes]:
    """The frames that a NIC would put on this queue."""
    return [frame for frame in capture if queues == 1 or _rss_hash(frame) % RSS_BUCKETS % queues == queue]
