"""The daemon as a runner, and the checks that it did its job."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from lab import Ledger, Primary, drops
from lab.process import Word

from . import counters
from .rows import CROSSING, SHARE, Reading
from .rules import Rules
from .sources import SINK, Looped, Source, Synthetic
from .testbed import PINNED, Testbed, crossing_time, require

WAYS = 4
LEAST_OF_FAIR_SHARE = 0.72


def agents(group: int = 0, count: int = WAYS) -> tuple[str, ...]:
    return tuple(f"agent:02:00:00:00:{group + 1:02x}:{number:02x}" for number in range(count))


def delivered(ledger: Ledger) -> int:
    return sum(entry["delivered"] for entry in ledger["sensors"])


def check_drops(before: Ledger, after: Ledger, expected: Collection[str]) -> None:
    grown = Counter(drops(after)) - Counter(drops(before))
    others = {reason: count for reason, count in grown.items() if reason.split(".")[-1] not in expected}
    require(not others, f"it dropped {others}")


def check_spread(counts: Collection[int]) -> None:
    fair = sum(counts) / len(counts)
    require(min(counts) > LEAST_OF_FAIR_SHARE * fair, f"its sensors got {list(counts)}")


def _stage_costs(before: Ledger, after: Ledger) -> Reading:
    """By role, in nanoseconds a packet. Time for which an lcore was preempted counts as busy."""
    seconds: dict[str, float] = defaultdict(float)
    packets: dict[str, int] = defaultdict(int)
    for old, new in zip(before["lcores"], after["lcores"], strict=True):
        require(new["packets"] > old["packets"], f"the {new['role']} lcore did nothing")
        seconds[new["role"]] += new["busy_seconds"] - old["busy_seconds"]
        packets[new["role"]] += new["packets"] - old["packets"]
    return {role: 1e9 * seconds[role] / packets[role] for role in seconds}


@dataclass(frozen=True)
class Daemon:
    """The daemon, forwarding from the source on port 0 to sensors behind net_null."""

    source: Source
    rules: Rules
    options: tuple[str, ...] = ()
    groups: tuple[tuple[str, ...], ...] = (agents(),)
    placement: str = PINNED
    eal: tuple[str, ...] = ()
    sinks: int = 1
    expected_drops: tuple[str, ...] = ()
    forwards: float | None = None  # The fraction that it must forward, in rows with no peer to compare.
    label = "headgate"

    def start(self, testbed: Testbed) -> Primary:
        testbed.placement = self.placement
        groups = {f"g{number}": {"sensors": sensors} for number, sensors in enumerate(self.groups)}
        options: list[Word] = [
            "-c",
            testbed.write("groups.yaml", json.dumps({"groups": groups})),
            "--input",
            0,
        ]
        options += ["--output", 1, "--rules", self.rules.file(testbed)]
        if isinstance(self.source, Looped):
            options += ["--buffers", self.source.buffers]
        ports = [self.source.port(testbed), *(SINK.replace("0", str(n), 1) for n in range(self.sinks))]
        options += [*self.options, *testbed.settings.options]
        return testbed.daemon(*options, ports=ports, eal=[*self.eal, *self.source.flags(testbed)])

    def warm(self, testbed: Testbed) -> Primary:
        daemon = self.start(testbed)
        counters.warm_up(
            daemon.process, partial(counters.sample, testbed, daemon.prefix), self.source.warm_up
        )
        return daemon

    def measure(self, testbed: Testbed) -> Reading:
        daemon = self.warm(testbed)
        before = daemon.stats()
        reading = counters.rates(testbed, daemon.process, partial(counters.sample, testbed, daemon.prefix))
        after = daemon.stats()
        if self.placement != PINNED:
            reading[CROSSING] = crossing_time()
        # The two ports' counters are read at different times, so the share is taken from the ledger.
        copies = len(self.groups) * (after["received"] - before["received"])
        reading[SHARE] = (delivered(after) - delivered(before)) / copies
        if self.forwards is not None:
            require(abs(reading[SHARE] - self.forwards) < 0.01, f"it forwarded {reading[SHARE]:.1%}")
        check_drops(before, after, ("rule", *self.expected_drops))
        for group in after["groups"]:
            check_spread([entry["delivered"] for entry in after["sensors"] if entry["group"] == group])
        self._check_table(before, after)
        return reading | _stage_costs(before, after)

    def _check_table(self, before: Ledger, after: Ledger) -> None:
        old, new = before["flows"], after["flows"]
        fresh = sum(new[key] - old[key] for key in ("created", "untracked")) / (
            after["received"] - before["received"]
        )
        mix = self.source.mix if isinstance(self.source, Synthetic) else "uniform"
        if mix == "churn":
            require(fresh > 0.8, f"only {fresh:.1%} of the packets began a connection")
        elif mix == "uniform":
            require(fresh < 0.001, f"{fresh:.1%} of the packets began a connection: no steady state")
            # Duplicates replace the frames of some flows, and flows built to match one rule may be equal.
            require(new["active"] > 0.75 * self.source.flows, f"it tracks only {new['active']} connections")
