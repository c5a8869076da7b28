"""Runs headgate-split on frames, and reads back what it wrote."""

import struct
import subprocess
from typing import NamedTuple

from lab import frames, pcap, program

OWN = ("10.99.0.1", "10.99.0.2")
OUTSIDER = ("198.51.100.1", "10.99.0.2")
START = 1_700_000_000 * 10**9
MILLISECOND = 10**6


class Record(NamedTuple):
    time: int
    frame: bytes
    wire_length: int


def records(items):
    """Frames ten microseconds apart. A number among them is a further pause, in nanoseconds."""
    time = START
    for item in items:
        if isinstance(item, int):
            time += item
        else:
            time += 10_000
            yield item if isinstance(item, Record) else Record(time, item, len(item))


def capture(items, link=1, tick=1000, order="<", snaplen=65535):
    magic = pcap.NANOSECONDS if tick == 1 else pcap.MICROSECONDS
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snaplen, link)]
    for time, frame, wire_length in records(items):
        seconds, rest = divmod(time, 10**9)
        parts += [struct.pack(order + "IIII", seconds, rest // tick, len(frame), wire_length), frame]
    return b"".join(parts)


def block(kind, body, order="<"):
    """A pcapng block."""
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def packet(index, record, order="<"):
    """A pcapng block that holds a frame of the interface with this index."""
    ticks, frame, wire_length = record
    return block(
        6, struct.pack(order + "5I", index, *divmod(ticks, 1 << 32), len(frame), wire_length) + frame, order
    )


def read(path):
    data = path.read_bytes()
    tick = {pcap.NANOSECONDS: 1, pcap.MICROSECONDS: 1000}[pcap.FILE_HEADER.unpack_from(data)[0]]
    found, at = [], pcap.FILE_HEADER.size
    while at < len(data):
        seconds, rest, length, wire_length = pcap.RECORD.unpack_from(data, at)
        at += pcap.RECORD.size + length
        found.append(Record(seconds * 10**9 + rest * tick, data[at - length : at], wire_length))
    assert at == len(data), f"{path} ends in mid-frame"
    return found


def command(*arguments):
    return [program("headgate-split"), *map(str, arguments)]


def run(*arguments, **options):
    done = subprocess.run(command(*arguments), capture_output=True, timeout=60, check=False, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


class Split:
    """A split that must succeed. The capture is bytes, or what capture() takes."""

    def __init__(self, folder, source, *options, count=8, rules=None):
        path = folder / "in.pcap"
        path.write_bytes(source if isinstance(source, bytes) else capture(source))
        if rules:
            (folder / "rules").write_text(rules)
            options += ("--rules", folder / "rules")
        done = run(path, "-n", count, "-w", folder / "out", "--force", *options)
        assert done.returncode == 0, done.stderr
        self.report = done.stdout
        self.paths = [folder / "out" / f"sensor-{number}.pcap" for number in range(count)]
        self.files = [read(path) for path in self.paths]
        self.records = sorted(record for file in self.files for record in file)
        self.frames = [record.frame for record in self.records]
        self.places = {}
        for number, file in enumerate(self.files):
            for record in file:
                self.places.setdefault(record.frame, set()).add(number)

    def row(self, name):
        """The frames in a row of the closing table, which leaves out reasons that dropped nothing."""
        rows = [line[len(name) :] for line in self.report.splitlines() if line.startswith(name + " ")]
        return int(rows[0].split()[0]) if rows else 0

    def sensors(self, group):
        return set().union(*(self.places[frame] for frame in group))

    def assert_whole_and_spread(self, groups):
        assert sorted(self.frames) == sorted(frame for group in groups for frame in group)
        assert [number for number, group in enumerate(groups) if len(self.sensors(group)) > 1] == []
        assert all(self.files)


def packet_of(frame):
    """The IP packet of an untagged frame, without padding."""
    if frame[14] >> 4 == 6:
        return frame[14:]
    return frame[14 : 14 + int.from_bytes(frame[16:18], "big")]


def gre(frame, source, target):
    return frames.ip(source, target, frames.GRE, b"\0\0" + frame[12:14] + packet_of(frame))


def erspan(frame, source, target, sequence=0):
    header = struct.pack("!HHIHHI", 0x1000, 0x88BE, sequence, 0x1000, 1, 0)
    return frames.ip(source, target, frames.GRE, header + frame)


def gtp(frame, source, target):
    packet = packet_of(frame)
    return frames.udp(source, target, 2152, 2152, struct.pack("!BBHI", 0x30, 0xFF, len(packet), 1) + packet)
