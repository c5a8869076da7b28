"""The daemon, the agents and the readers that the faults happen to."""

import json
import random
from collections.abc import Sequence

from lab import Cluster, Counter, Lab, Primary, Process, frames
from lab.disk import small_disk
from lab.feeds import FeedTcpdump
from lab.ledger import Ledger

from .captures import Captures

AGENTS = 3
DISK = 8 << 20
# The default traffic fills the table, but leaves about half of it idle.
FLOWS = 4000
# The reply that lists so many rules does not fit a socket's buffer.
AGENT_RULES = 5000
# The groups in which every sensor writes a capture.
RECORDED_GROUPS = ("ids", "local", "feeds", "disk")


def frames_on_legs(ledger: Ledger) -> int:
    return sum(port["received"] for port in ledger["inputs"][1:])


class Site:
    """Agents behind a bridge, rings, feeds, captures and taps, each in a group.

    The inputs are a memif port for the generator, and two kernel interfaces as the legs of a tap. Each agent
    has a ring for its IDS, and a tap that stands for a flow exporter.
    """

    def __init__(self, lab: Lab, rng: random.Random) -> None:
        self.lab, self.rng = lab, rng
        self.cluster = Cluster(lab)
        self.legs = [self.cluster.mirror, lab.network.cable("southleg")]
        self.live_legs = [*self.legs]
        self.sent = 0
        self.agents = self._start_agents()
        self.disk = small_disk(lab, DISK)
        self.file, self.rules = lab.path("headgate.yaml"), lab.path("drop.rules")
        self.sensors = {
            "ids": {cable.far: f"agent:{cable.mac}" for cable in self.cluster.cables},
            "local": {"a": "ring:a", "b": "ring:b"},
            "feeds": {"f0": "feed:f0", "f1": "feed:f1"},
            "disk": {"file": f"pcap:{self.disk}/soak.pcap", "spare": f"pcap:{lab.folder}/spare.pcap"},
            "taps": {"tap0": "tap:tap0,health=off", "tap1": "tap:tap1,health=off"},
        }
        self.configure()
        inputs = [f"--input={port}" for port in ("net_memif0", *(leg.far for leg in self.legs))]
        self.daemon = lab.daemon(
            "-c", self.file, *inputs, "-o", self.cluster.uplink.far, ports=[lab.memif()], lcores=4
        )

        self.captures = Captures()
        self.captures.follow("disk", self.disk / "soak*.pcap")
        self.captures.follow("disk", lab.folder / "spare*.pcap")
        # By the name of the daemon's sensor that each reads, or stands behind.
        self.readers: dict[str, Process] = {}
        for group in ("ids", "local", "feeds"):
            for name in self.sensors[group]:
                self.start_reader(name)
        self.daemon.wait_for_state("up")

    def _start_agents(self) -> dict[str, Primary]:
        lines = (f"drop proto sctp dport {port}\n" for port in range(1, AGENT_RULES + 1))
        rules = self.lab.write("agent.rules", "".join(lines))
        for number in range(AGENTS):
            exporter = f"tap:exporter{number},health=off"
            self.cluster.add_agent("-r", "r", "-s", exporter, "--rules", rules, f"--flows={FLOWS}")
        return {cable.far: self.cluster.agents[number] for number, cable in enumerate(self.cluster.cables)}

    @property
    def primaries(self) -> list[Primary]:
        return [self.daemon, *self.agents.values()]

    def configure(self, without: str = "") -> None:
        """Write the files, with new weights and rules."""
        settings: dict[str, dict[str, object]] = {
            "ids": {"shunt-after": 1000},
            "local": {"key": "flow", "placement": "balanced"},
            "feeds": {},
            "disk": {"snaplen": 96},
            "taps": {},
        }
        for group, sensors in self.sensors.items():
            settings[group]["sensors"] = [
                f"{identity},name={name},weight={self.rng.randint(1, 3)}"
                for name, identity in sensors.items()
                if name != without
            ]
        self.file.write_text(json.dumps({"flows": FLOWS, "rules": str(self.rules), "groups": settings}))
        self.rules.write_text(
            "".join(f"drop host {frames.hosts(n)[0]}\n" for n in self.rng.sample(range(500), 20))
        )

    def start_reader(self, name: str) -> None:
        """The reader of ring b starts directly, and every other through headgatectl run."""
        group = next(group for group, sensors in self.sensors.items() if name in sensors)
        reader: Counter | FeedTcpdump
        if group == "feeds":
            reader = FeedTcpdump(self.lab, self.daemon.control, name)
        elif group == "ids":
            reader = Counter(self.agents[name], "r", write=True, registered=True)
        else:
            reader = Counter(self.daemon, name, write=True, registered=name != "b")
        self.readers[name] = reader.process
        self.captures.follow(group, reader.capture)

    def send(self, requests: Sequence[bytes], replies: Sequence[bytes] = ()) -> None:
        """Send frames that no rule drops, and wait until the daemon has read them.

        Each direction has its own leg, while both have a link.
        """
        expected = frames_on_legs(self.daemon.stats()) + len(requests) + len(replies)
        for leg, traffic in ((self.live_legs[0], requests), (self.live_legs[-1], replies)):
            with self.lab.network.socket(leg.near) as link:
                for frame in traffic:
                    link.send(frame)
            self.sent += len(traffic)
        self.daemon.wait_for(lambda now: frames_on_legs(now) >= expected, "the frames on the legs")

    def wait_until_idle(self) -> None:
        """Wait until all sensors are back, every ledger balances and nothing is lent."""
        for primary in self.primaries:
            primary.wait_for_state("up")
            primary.rest()
            primary.wait_for(
                lambda now: not any(entry.get("lent") for entry in now["sensors"]), "loans to end"
            )
