"""Frames to headgate-count on the other CPU: from the agent, and through a bare ring."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lab import Process, program

from .daemon import WAYS, check_drops, check_spread
from .rig import FORWARDING, READER_LCORE, Rig, require
from .rows import RATE, Reading
from .sources import Looped

# The source never pauses, so what a reader cannot take is dropped.
OVERLOAD = ("shed", "parked", "queue_full")


def start_reader(rig: Rig, prefix: str, rings: Sequence[str], *options: str) -> Process:
    names = [f"--ring={ring}" for ring in rings]
    reader = rig.start(program("headgate-count"), *rig.eal(prefix, READER_LCORE), "--", *names, *options)
    reader.wait_for_output("reading")
    return reader


def finish_reader(reader: Process) -> tuple[list[int], float]:
    """What it read from each ring, and its Mpps by its own clock."""
    report = reader.stop()
    counts = [int(count) for count in re.findall(r"^ring \S+: (\d+) packets", report, re.MULTILINE)]
    require(sum(counts), "the reader got nothing")
    return counts, sum(counts) / float(re.findall(r"^read .* in (\S+) s:", report, re.MULTILINE)[0]) / 1e6


@dataclass(frozen=True)
class Agent:
    source: Looped
    label = "headgate-agent"

    def measure(self, rig: Rig) -> Reading:
        rings = [f"r{number}" for number in range(WAYS)]
        options = [f"--sensor=ring:{ring}" for ring in rings] + [f"--buffers={self.source.buffers}"]
        agent = rig.agent("--input", 0, *options, *rig.settings.options, ports=[self.source.port(rig)])
        reader = start_reader(rig, agent.prefix, rings)
        before = agent.stats()
        rig.let_run(agent.process)
        check_drops(before, agent.stats(), OVERLOAD)
        counts, rate = finish_reader(reader)
        check_spread(counts)
        return {RATE: rate}


@dataclass(frozen=True)
class BareRing:
    source: Looped
    label = "bare ring"

    def measure(self, rig: Rig) -> Reading:
        prefix = rig.prefix()
        rig.placement = f"1@{FORWARDING}"
        writer = rig.start(
            program("tests/bench/bench-handoff"), *rig.eal(prefix, ports=[self.source.port(rig)])
        )
        writer.wait_for_output("forwarding")
        reader = start_reader(rig, prefix, ["r0"])
        rig.let_run(writer)
        return {RATE: finish_reader(reader)[1]}
