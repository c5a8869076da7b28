"""How long it takes until a lost sensor's connections arrive behind another agent."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from signal import Signals
from typing import Literal

from lab import Cluster, Process, Suricata, samples, sensor

from .rows import Reading
from .testbed import Testbed, require

TIMEOUT = 10


def time_failover(victim: Process, signal: Signals, delivered_elsewhere: Callable[[], int]) -> float:
    """Send the signal, and return the milliseconds until another sensor gets its first frame."""
    require(not delivered_elsewhere(), "the first sensor went down by itself; use a quiet machine")
    start = time.monotonic()
    victim.signal(signal)
    # wait_until polls ever more slowly, which would blur the result.
    while not delivered_elsewhere():
        require(time.monotonic() < start + TIMEOUT, f"no failover in {TIMEOUT} s")
        time.sleep(0.002)
    return 1000 * (time.monotonic() - start)


@dataclass(frozen=True)
class Failover:
    """All connections go to the first of two agents. Then it, or its Suricata, gets the signal."""

    victim: Literal["agent", "suricata"]
    signal: Signals
    label = "failover"

    def measure(self, testbed: Testbed) -> Reading:
        testbed.placement = None
        cluster = Cluster(testbed)
        first = cluster.add_agent("-s", "suricata:ids,threads=1")
        second = cluster.add_agent("-s", "tap:sink,health=off")
        suricata = Suricata(first, "ids", testbed.write("leak.rules", samples.RULES))
        daemon = cluster.start(*testbed.settings.options, mirror=testbed.memif())
        daemon.ctl("drain", "agent1")
        testbed.generator("--flows=10", "--rate=5kpps")
        daemon.wait_for(lambda now: sensor(now, "agent0")["delivered"] > 1000, "traffic")
        daemon.ctl("resume", "agent1")
        victim = (first if self.victim == "agent" else suricata).process
        return {"gap": time_failover(victim, self.signal, lambda: second.stats()["sensors"][0]["delivered"])}
