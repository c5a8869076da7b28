"""Finds out which sensor gets which connection, from what pcap: sensors write."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

from . import frames, pcap
from .lab import WINDOW, Lab
from .process import LabError, wait_until

# The payload of each frame starts with this, followed by the round and the connection.
MARK = b"survey "
UNSEEN = "unseen"


class Survey:
    """Connection n is UDP between frames.hosts(n). With two interfaces, each direction has its own.

    unseen counts the frames that went to sensors without a capture.
    """

    def __init__(self, lab: Lab, interfaces: Sequence[str], unseen: Callable[[], int] = lambda: 0) -> None:
        self.lab = lab
        self.interfaces = interfaces
        self.unseen = unseen
        self._captures: dict[str, Path] = {}
        self._rounds = count()

    def sensor(self, name: str) -> str:
        """A new pcap: sensor, which the results call by this name."""
        self._captures[name] = self.lab.path(f"{name}.pcap")
        return f"pcap:{self._captures[name]},name={name}"

    def send(self, connections: Iterable[int]) -> int:
        """Send a frame each way on each connection. Returns the number of this round."""
        self.lab.await_new_readers()
        number = next(self._rounds)
        network = self.lab.network
        with network.socket(self.interfaces[0]) as out, network.socket(self.interfaces[-1]) as back:
            for connection in connections:
                client, server = frames.hosts(connection)
                out.send(frames.udp(client, server, 4000, 5000, MARK + b"%d %d out " % (number, connection)))
                back.send(frames.udp(server, client, 5000, 4000, MARK + b"%d %d in " % (number, connection)))
        return number

    def sightings(self, number: int) -> list[tuple[int, str]]:
        """The connection and the sensor of each frame of a round."""
        mark = MARK + b"%d " % number
        found = []
        for name, path in self._captures.items():
            data = path.read_bytes()[pcap.FILE_HEADER.size :] if path.exists() else b""
            found += [(int(rest.split()[0]), name) for rest in data.split(mark)[1:] if b" " in rest]
        return found

    def _ask_window(self, connections: Sequence[int]) -> dict[int, str]:
        expected = self.unseen() + 2 * len(connections)
        number = self.send(connections)
        wait_until(lambda: len(self.sightings(number)) + self.unseen() >= expected, "a round of the survey")
        sightings = sorted(self.sightings(number))
        places = dict(sightings)
        if sightings != sorted([*places.items()] * 2):
            raise LabError(f"a connection is split, or a frame is lost or doubled: {sightings}")
        return {connection: places.get(connection, UNSEEN) for connection in connections}

    def ask(self, connections: Sequence[int]) -> dict[int, str]:
        """The sensor of each connection. Each frame must arrive once, and both directions together."""
        places: dict[int, str] = {}
        for start in range(0, len(connections), WINDOW):
            places |= self._ask_window(connections[start : start + WINDOW])
        return places
