"""Frames to headgate-count on the other CPU: from the agent, and through a bare ring."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lab import Process, program

from .daemon import WAYS, check_drops, check_spread
from .rows import CROSSING, RATE, Reading
from .sources import Looped
from .testbed import FORWARDING_CPU, READER_LCORE, Testbed, crossing_time, require

# The source never pauses, so what a reader cannot take is dropped.
OVERLOAD = ("shed", "parked", "queue_full")


def start_reader(testbed: Testbed, prefix: str, rings: Sequence[str], *options: str) -> Process:
    names = [f"--ring={ring}" for ring in rings]
    reader = testbed.start(
        program("headgate-count"), *testbed.eal(prefix, READER_LCORE), "--", *names, *options
    )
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

    def measure(self, testbed: Testbed) -> Reading:
        rings = [f"r{number}" for number in range(WAYS)]
        options = [f"--sensor=ring:{ring}" for ring in rings] + [f"--buffers={self.source.buffers}"]
        agent = testbed.agent(
            "--input", 0, *options, *testbed.settings.options, ports=[self.source.port(testbed)]
        )
        reader = start_reader(testbed, agent.prefix, rings)
        before = agent.stats()
        testbed.run_measured_interval(agent.process)
        check_drops(before, agent.stats(), OVERLOAD)
        counts, rate = finish_reader(reader)
        check_spread(counts)
        return {RATE: rate}


@dataclass(frozen=True)
class BareRing:
    source: Looped
    label = "bare ring"

    def measure(self, testbed: Testbed) -> Reading:
        prefix = testbed.prefix()
        testbed.placement = f"1@{FORWARDING_CPU}"
        writer = testbed.start(
            program("tests/bench/bench-handoff"), *testbed.eal(prefix, ports=[self.source.port(testbed)])
        )
        writer.wait_for_output("forwarding")
        reader = start_reader(testbed, prefix, ["r0"])
        testbed.run_measured_interval(writer)
        return {CROSSING: crossing_time(), RATE: finish_reader(reader)[1]}
