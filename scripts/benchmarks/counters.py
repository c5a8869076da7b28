"""Rates as seen from outside a runner, in its ports' own counters."""

import json
import socket
import time
from collections.abc import Callable
from typing import NamedTuple

from lab import Process

from .rows import RATE, SHARE, Reading
from .testbed import WARM_UP, Testbed, require

MOST_TRIES = 20


class Sample(NamedTuple):
    time: float
    received: int
    sent: int

    def since(self, before: "Sample") -> Reading:
        received = self.received - before.received
        require(received, "no frame was received")
        return {RATE: received / (self.time - before.time) / 1e6, SHARE: (self.sent - before.sent) / received}


def quickest_sample(read: Callable[[], tuple[int, int]], quick: float) -> Sample:
    """Read the counters until one read takes at most quick seconds, as a slow one has an uncertain time."""
    tries: list[tuple[float, Sample]] = []
    while not tries or (len(tries) < MOST_TRIES and tries[-1][0] > quick):
        start, counts, end = time.monotonic(), read(), time.monotonic()
        tries.append((end - start, Sample((start + end) / 2, *counts)))
    return min(tries)[1]


def sample(testbed: Testbed, prefix: str) -> Sample:
    """What port 0 has received and port 1 has sent, from DPDK's telemetry socket."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        link.connect(str(testbed.folder / "dpdk" / prefix / "dpdk_telemetry.v2"))
        link.recv(1024)

        def ask(port: int, counter: str) -> int:
            link.send(b"/ethdev/stats,%d" % port)
            return int(json.loads(link.recv(1 << 16))["/ethdev/stats"][counter])

        return quickest_sample(lambda: (ask(0, "ipackets"), ask(1, "opackets")), 0.001)


def warm_up(process: Process, probe: Callable[[], Sample], frames: int) -> None:
    def received() -> int:
        try:
            return probe().received
        except (OSError, ValueError, LookupError, TypeError):  # It has no socket, or no ports, yet.
            return 0

    process.wait_for(lambda: received() >= frames, f"{frames} frames")
    time.sleep(WARM_UP)


def rates(testbed: Testbed, process: Process, probe: Callable[[], Sample]) -> Reading:
    before = probe()
    testbed.run_measured_interval(process)
    return probe().since(before)
