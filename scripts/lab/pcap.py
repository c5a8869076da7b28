"""Ethernet captures in the classic little-endian pcap format, much faster than scapy."""

import struct
from collections.abc import Iterable
from pathlib import Path

FILE_HEADER = struct.Struct("<IHHiIII")
RECORD = struct.Struct("<IIII")
MICROSECONDS, NANOSECONDS = 0xA1B2C3D4, 0xA1B23C4D
ETHERNET = 1


def write(path: Path, frames: Iterable[bytes], gap_microseconds: int = 10) -> Path:
    with path.open("wb") as file:
        file.write(FILE_HEADER.pack(MICROSECONDS, 2, 4, 0, 0, 1 << 18, ETHERNET))
        for number, frame in enumerate(frames):
            seconds, fraction = divmod(number * gap_microseconds, 1_000_000)
            file.write(RECORD.pack(1_700_000_000 + seconds, fraction, len(frame), len(frame)) + frame)
    return path


def read(path: Path) -> list[bytes]:
    data = path.read_bytes()
    magic, *_, link_type = FILE_HEADER.unpack_from(data)
    if magic not in (MICROSECONDS, NANOSECONDS) or link_type != ETHERNET:
        raise ValueError(f"{path} is not a little-endian pcap file of Ethernet frames")
    frames = []
    offset = FILE_HEADER.size
    while offset < len(data):
        start = offset + RECORD.size
        offset = start + RECORD.unpack_from(data, offset)[2]
        if offset > len(data):
            raise ValueError(f"{path} ends in mid-frame")
        frames.append(data[start:offset])
    return frames
