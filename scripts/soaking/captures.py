"""Counts the frames that the sensors have really got, from the captures that they write."""

import subprocess
from collections import Counter
from pathlib import Path

from lab import pcap


class Captures:
    """Follows growing files, and frees the disk space of what it has counted. They keep their length."""

    def __init__(self) -> None:
        self.patterns: list[tuple[str, Path]] = []
        self.offsets: dict[Path, int] = {}
        self.frames: Counter[str] = Counter()

    def follow(self, group: str, pattern: Path) -> None:
        """The pattern's last part may have wildcards."""
        self.patterns.append((group, pattern))

    def count(self) -> Counter[str]:
        """The frames so far, by group."""
        for group, pattern in self.patterns:
            for path in pattern.parent.glob(pattern.name):
                self.frames[group] += self._count_new_records(path)
        return self.frames.copy()

    def _count_new_records(self, path: Path) -> int:
        start = self.offsets.get(path, pcap.FILE_HEADER.size)
        with path.open("rb") as file:
            file.seek(start)
            data = file.read()
        used = count = 0
        while used + pcap.RECORD.size <= len(data):
            end = used + pcap.RECORD.size + pcap.RECORD.unpack_from(data, used)[2]
            if end > len(data):
                break
            used, count = end, count + 1
        self.offsets[path] = start + used
        if (start + used) >> 18 != start >> 18:
            subprocess.run(["fallocate", "--punch-hole", "--length", str(start + used), path], check=True)
        return count
