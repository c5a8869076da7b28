"""Several workers that deliver to rings."""

from dataclasses import dataclass

from .daemon import Daemon, check_drops, check_spread, delivered
from .handoff import OVERLOAD
from .rows import CROSSING, RATE, Reading
from .rules import Rules
from .sources import Looped, plugin
from .testbed import Testbed, crossing_time

RINGS = 8


@dataclass(frozen=True)
class IntoRings:
    """Two workers leave no CPU for a reader, so tests/bench/reader.c reads the rings between their bursts."""

    source: Looped
    rules: Rules
    placement: str
    label = "headgate"

    def measure(self, testbed: Testbed) -> Reading:
        testbed.environment["BENCH_READER"] = f"{RINGS} {self.source.queues}"
        sensors = (f"ring:r,count={RINGS}",)
        flags = tuple(plugin(testbed, "bench-reader.so"))
        daemon = Daemon(self.source, self.rules, (), (sensors,), self.placement, flags).warm(testbed)
        before = daemon.stats()
        testbed.run_measured_interval(daemon.process)
        after = daemon.stats()
        # A ring overflows while the lcore that reads it is preempted, so only what was delivered counts.
        check_drops(before, after, ("rule", *OVERLOAD))
        check_spread([entry["delivered"] for entry in after["sensors"]])
        rate = (delivered(after) - delivered(before)) / (after["uptime"] - before["uptime"]) / 1e6
        return {RATE: rate, CROSSING: crossing_time()}
