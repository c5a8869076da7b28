"""Headers of vendors, tunnels and capture links, built from bytes. Each wraps an untagged Ethernet frame."""

import struct

from lab import frames
from splitting import OWN, erspan, packet_of

ACCESS_POINT = bytes.fromhex("02cc00000001")


def tag(digits):
    return lambda frame: frame[:12] + bytes.fromhex(digits) + frame[12:]


def over_udp(port, payload):
    return frames.udp(*OWN, 50000, port, payload)


def over_gre(protocol, payload, ends=OWN):
    return frames.ip(*ends, frames.GRE, struct.pack("!HH", 0, protocol) + payload)


def vxlan_on(port, frame):
    return over_udp(port, bytes.fromhex("08000000 00000700") + frame)


def wireless(frame):
    """QoS data from a station to its access point."""
    header = b"\x88\x01\0\0" + ACCESS_POINT + frame[6:12] + frame[:6] + bytes(4)
    return header + b"\xaa\xaa\3\0\0\0" + frame[12:14] + packet_of(frame)


def aggregate(*carried):
    """QoS data with an A-MSDU, in which each subframe but the last is padded to whole words."""
    body = b""
    for frame in carried:
        packet = b"\xaa\xaa\3\0\0\0" + frame[12:14] + packet_of(frame)
        body += bytes(-len(body) % 4) + frame[:12] + struct.pack("!H", len(packet)) + packet
    return b"\x88\x01\0\0" + ACCESS_POINT + carried[0][6:12] + ACCESS_POINT + b"\0\0\x80\0" + body


def nsh(frame):
    return bytes.fromhex("0fc60103 00002aff") + bytes(16) + frame


def capwap_fragments(frame, size, ident, ports=(50000, 5247)):
    pieces = []
    for at in range(0, len(frame), size):
        flags = 0x80 if at + size < len(frame) else 0xC0
        header = struct.pack("!3sBHH", b"\0\x10\2", flags, ident, at)
        pieces.append(frames.udp(*OWN, *ports, header + frame[at : at + size]))
    return pieces


TAGS = {
    "ttag": tag("8988 000000000001"),
    "cisco metadata": tag("8100 000a 8909 0101 0001 0011"),
    "fabricpath": lambda frame: frames.ethernet(0x8903, b"\0\x60" + frames.tagged(frame, 10)),
    "arista 64": tag("d28b 0001 0010 6553f100 00000007"),
    "arista 48": tag("d28b 0001 0020 0001 00000007"),
    "nsh": lambda frame: frames.ethernet(0x894F, nsh(frame)),
    "macsec": lambda frame: tag("88e5 2000 00000001 0200000000010001")(frame) + bytes(range(16)),
}

# These carry the whole frame, or enough to make it again.
FRAME_TUNNELS = {
    "vxlan 8472": lambda frame: vxlan_on(8472, frame),
    "vxlan-gpe nsh": lambda frame: over_udp(4790, bytes.fromhex("0c000004 00000700") + nsh(frame)),
    "tzsp": lambda frame: over_udp(37008, bytes.fromhex("01000001 00 29020040 01") + frame),
    "capwap": lambda frame: over_udp(5247, bytes.fromhex("00100200 00000000") + frame),
    "capwap 802.11": lambda frame: over_udp(5247, bytes.fromhex("00100300 00000000") + wireless(frame)),
    "aruba": lambda frame: over_gre(0x8200, wireless(frame)),
}

IP_TUNNELS = {
    "gre in udp": lambda frame: over_udp(4754, b"\0\0\x08\0" + packet_of(frame)),
    "mpls in udp": lambda frame: over_udp(6635, bytes.fromhex("00064140") + packet_of(frame)),
    "l2tp": lambda frame: over_udp(1701, bytes.fromhex("0002 0005 0001 ff03 0021") + packet_of(frame)),
    "geneve with options": lambda frame: over_udp(
        6081, bytes.fromhex("02000800 00000000 01080301 00000005") + packet_of(frame)
    ),
}

WRAPPERS = (
    TAGS | FRAME_TUNNELS | IP_TUNNELS | {"ttag in erspan": lambda frame: erspan(TAGS["ttag"](frame), *OWN)}
)

# By LINKTYPE_ number.
LINKS = {
    113: lambda frame: struct.pack("!HHH8x", 0, 1, 6) + frame[12:],
    276: lambda frame: frame[12:14] + struct.pack("!2xIHBB8x", 2, 1, 0, 6) + frame[14:],
    101: packet_of,
    228: packet_of,
    0: lambda frame: struct.pack("<I", 2) + packet_of(frame),
    108: lambda frame: struct.pack("!I", 2) + packet_of(frame),
    9: lambda frame: b"\xff\3\0\x21" + packet_of(frame),
    50: lambda frame: b"\xff\3\0\x21" + packet_of(frame),
    104: lambda frame: b"\x0f\0" + frame[12:],
    239: lambda frame: b"\2\0\0\1" + struct.pack("<HH4sHH", 7, 10, b"in", len(frame) - 10, 9) + frame[14:],
    192: lambda frame: struct.pack("<HHI", 0, 8, 1) + frame,
    127: lambda frame: struct.pack("<HHI", 0, 8, 0) + wireless(frame),
    105: wireless,
}
