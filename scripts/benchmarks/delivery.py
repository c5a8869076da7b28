"""What one forwarding lcore delivers to each kind of sensor."""

from dataclasses import dataclass

from .daemon import WAYS, Daemon, agents, check_drops, delivered
from .handoff import OVERLOAD, finish_reader, start_reader
from .rows import RATE, Reading
from .rules import Rules
from .sources import Looped
from .testbed import Testbed, require

NUMBERS = range(WAYS)
SENSORS = {
    "agent": agents(),
    "vxlan": tuple(f"vxlan:192.0.2.{10 + n},mac=02:00:00:00:01:0{n},src=192.0.2.1" for n in NUMBERS),
    "port": tuple(f"port:{2 + n}" for n in NUMBERS),
    "ring": (f"ring:r,count={WAYS}",),
    "suricata": (f"suricata:ids,threads={WAYS}",),
    "tap": ("tap:bench0",),
    "pcap": ("pcap:bench.pcap",),
}
# headgate-count stands in for Suricata, whose own work would be all that was measured.
RINGS = {"ring": [f"r{n}" for n in NUMBERS], "suricata": [f"hg.ids/{n}" for n in NUMBERS]}


@dataclass(frozen=True)
class Delivery:
    """RATE is what the daemon took in, and "delivered" what the sensors got of it."""

    kind: str
    size: int
    burn: str = "0us"  # The time that the rings' reader spends on each packet.

    @property
    def label(self) -> str:
        return f"{self.kind} sensors"

    def measure(self, testbed: Testbed) -> Reading:
        sinks = 1 + WAYS * (self.kind == "port")
        daemon = Daemon(
            Looped(1000, size=self.size), Rules(0), groups=(SENSORS[self.kind],), sinks=sinks
        ).warm(testbed)
        rings = RINGS.get(self.kind)
        reader = start_reader(testbed, daemon.prefix, rings, f"--burn={self.burn}") if rings else None
        before = daemon.stats()
        testbed.run_measured_interval(daemon.process)
        after = daemon.stats()
        check_drops(before, after, OVERLOAD)
        microseconds = 1e6 * (after["uptime"] - before["uptime"])
        rate = finish_reader(reader)[1] if reader else (delivered(after) - delivered(before)) / microseconds
        require(rate, "nothing was delivered")
        return {RATE: (after["received"] - before["received"]) / microseconds, "delivered": rate}
