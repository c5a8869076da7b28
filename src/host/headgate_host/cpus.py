"""Sets of CPUs as the kernel and DPDK write them: 0,2-5."""

from collections.abc import Iterable
from itertools import groupby

HIGHEST_CPU = 8191


def parse_cpus(text: str) -> set[int]:
    """Raises ValueError on anything but such a list. An empty one is allowed."""
    cpus: set[int] = set()
    for span in filter(None, text.strip().split(",")):
        first, _, last = span.partition("-")
        if int(last or first) > HIGHEST_CPU:
            raise ValueError(f"{span} is past CPU {HIGHEST_CPU}")
        cpus.update(range(int(first), int(last or first) + 1))
    return cpus


def format_cpus(cpus: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(set(cpus))), key=lambda pair: pair[1] - pair[0])
    spans = ([cpu for _, cpu in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
