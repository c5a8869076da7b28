"""How long it takes until a lost sensor's connections arrive behind another agent."""

import time
from dataclasses import dataclass
from signal import Signals
from typing import Literal

from lab import Cluster, Primary, Suricata, samples, sensor

from .rows import Reading
from .testbed import Testbed, require

TIMEOUT = 10


def _has_delivered(agent: Primary) -> bool:
    return bool(agent.stats()["sensors"][0]["delivered"])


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
        require(not _has_delivered(second), "the first agent went down by itself; use a quiet machine")

        start = time.monotonic()
        (first if self.victim == "agent" else suricata).process.signal(self.signal)
        # wait_until polls ever more slowly, which would blur the result.
        while not _has_delivered(second):
            require(time.monotonic() < start + TIMEOUT, f"no failover in {TIMEOUT} s")
            time.sleep(0.002)
        return {"gap": 1000 * (time.monotonic() - start)}
