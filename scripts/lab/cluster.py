"""The whole path: a mirror port, the daemon, a bridge, and agents."""

from collections.abc import Sequence

from .lab import Lab
from .ledger import Ledger, sensor
from .network import Cable, af_packet
from .primary import Primary
from .process import Word


class Cluster:
    """Add agents, start their readers, and then start the daemon. The agents are named agent0 and on."""

    def __init__(self, lab: Lab, mtu: int = 1500) -> None:
        self.lab = lab
        self.mtu = mtu
        self.bridge = lab.network.bridge()
        self.mirror = lab.network.cable("mirror")
        self.uplink = lab.network.cable("uplink", mtu, self.bridge)
        self.agents: list[Primary] = []
        self.cables: list[Cable] = []
        self.daemon: Primary

    def add_agent(self, *options: Word, lcores: int = 1) -> Primary:
        self.cables.append(self.lab.network.cable(f"agent{len(self.cables)}", self.mtu, self.bridge))
        self.agents.append(
            self.lab.agent("-i", 0, *options, ports=[af_packet(self.cables[-1].far)], lcores=lcores)
        )
        return self.agents[-1]

    def start(self, *options: Word, lcores: int = 1, sensor_options: str = "", mirror: str = "") -> Primary:
        """Start the daemon. mirror is a port to read in place of the mirror cable."""
        self.lab.await_new_readers()
        sensors = [f"--sensor=agent:{cable.mac},name={cable.far}{sensor_options}" for cable in self.cables]
        ports = [mirror or af_packet(self.mirror.far), af_packet(self.uplink.far)]
        self.daemon = self.lab.daemon("-i", 0, "-o", 1, *sensors, *options, ports=ports, lcores=lcores)
        self.daemon.wait_for_state("up")
        return self.daemon

    def stats(self) -> Ledger:
        return self.daemon.stats()

    def rest(self, received: int = 0, read: bool = True) -> Ledger:
        """Wait until the daemon and then each agent has processed its frames. None may be lost between."""
        ledger = self.daemon.rest(received, read)
        for agent, cable in zip(self.agents, self.cables, strict=True):
            agent.rest(sensor(ledger, cable.far)["delivered"] + agent.stats()["dropped"]["foreign"], read)
        return ledger

    def send(self, frames: Sequence[bytes]) -> Ledger:
        return self.lab.send(self.mirror.near, frames, self)
