"""What a primary holds of buffers, memory, descriptors and threads."""

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from lab import Primary

# The allocator keeps a little, and each ring's record of lent buffers is paged in as it is used.
MEMORY_SLACK_KB = 2048


def _table_and_other_memory(smaps: str) -> tuple[int, int]:
    """In KB: the whole size of the tables, and what is resident of all other anonymous memory.

    A table is paged in when it is first needed, which for parked frames may be at any time. The tables are
    the mappings of hg_zeroed_table, which alone are both unreserved and meant for transparent hugepages.
    """
    tables = other = 0
    fields = r"^Size: +(\d+).*?^Anonymous: +(\d+).*?^VmFlags:([^\n]*)"
    for size, resident, flags in re.findall(fields, smaps, re.MULTILINE | re.DOTALL):
        if {"nr", "hg"} <= set(flags.split()):
            tables += int(size)
        else:
            other += int(resident)
    return tables, other


class Footprint(NamedTuple):
    buffers: int
    jumbo_buffers: int
    descriptors: int
    threads: int
    hugepages_kb: int
    tables_kb: int
    memory_kb: int

    @staticmethod
    def of(primary: Primary) -> "Footprint":
        folder = Path(f"/proc/{primary.process.pid}")
        status = dict(re.findall(r"^(\w+):\s+(\d+)", (folder / "status").read_text(), re.MULTILINE))
        buffers = primary.stats()["buffers"]
        return Footprint(
            buffers["in_use"],
            buffers["jumbo_in_use"],
            len(os.listdir(folder / "fd")),
            int(status["Threads"]),
            int(status["HugetlbPages"]),
            *_table_and_other_memory((folder / "smaps").read_text()),
        )

    def is_within(self, start: "Footprint") -> bool:
        return (
            self[:2] == start[:2]
            and all(now <= then for now, then in zip(self[2:-1], start[2:-1], strict=True))
            and self.memory_kb <= start.memory_kb + MEMORY_SLACK_KB
        )


def least_footprint(primary: Primary) -> Footprint:
    """The least of several samples, because probes and control requests hold resources for a moment."""
    samples = []
    for _ in range(20):
        samples.append(Footprint.of(primary))
        time.sleep(0.013)
    return Footprint(*map(min, zip(*samples, strict=True)))
