"""Ethernet captures in the classic little-endian pcap format, much faster than scapy."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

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


class Record(NamedTuple):
    frame: bytes
    time: float
    original_length: int


def read(path: Path) -> list[bytes]:
    return [record.frame for record in records(path)]


def records(path: Path) -> list[Record]:
    data = path.read_bytes()
    magic, *_, link_type = FILE_HEADER.unpack_from(data)
    if magic not in (MICROSECONDS, NANOSECONDS) or link_type != ETHERNET:
        raise ValueError(f"{path} is not a little-endian pcap file of Ethernet frames")
    frames = []
    offset = FILE_HEADER.size
    while offset < len(data):
        start = offset + RECORD.size
        seconds, fraction, length, original_length = RECORD.unpack_from(data, offset)
        offset = start + length
        if offset > len(data):
            raise ValueError(f"{path} ends in mid-frame")
        time = seconds + fraction / (1e6 if magic == MICROSECONDS else 1e9)
        frames.append(Record(data[start:offset], time, original_length))
    return frames
