"""The Lab, which starts headgate's programs in a sandbox and sends them traffic."""

import math
import re
import signal
from collections.abc import Iterable, Sequence
from typing import Protocol

from . import pcap
from .build import program
from .ledger import Ledger
from .primary import Primary
from .process import Process, Word
from .sandbox import Sandbox

# Frames sent at a time. Every queue on the way holds this many, even if each is sent in two pieces.
WINDOW = 256
# Sensors keep up with this rate even when they share a CPU.
GENTLE_RATE = "--rate=20kpps"


class Receiver(Protocol):
    """What traffic is sent to: a Primary or a Cluster."""

    def stats(self) -> Ledger: ...
    def rest(self, received: int = 0, read: bool = True) -> Ledger: ...


class Lab(Sandbox):
    """Use it in a with statement, whose end kills every process and removes every file."""

    def __init__(self) -> None:
        super().__init__()
        self._primaries: list[Primary] = []

    def daemon(
        self, *options: Word, ports: Sequence[str], lcores: int = 1, eal: Sequence[str] = ()
    ) -> Primary:
        self._primaries.append(Primary(self, "headgate", options, ports, lcores, eal))
        return self._primaries[-1]

    def agent(
        self, *options: Word, ports: Sequence[str], lcores: int = 1, eal: Sequence[str] = ()
    ) -> Primary:
        self._primaries.append(Primary(self, "headgate-agent", options, ports, lcores, eal))
        return self._primaries[-1]

    def await_new_readers(self) -> None:
        """Wait until the primaries have noticed the readers that were started since the last call.

        Until then, a reader's share would go to its neighbours. So all traffic here begins with this.
        """
        while self.new_readers:
            reader = self.new_readers.pop()
            for primary in self._primaries:
                primary.await_reader(reader)

    def send(
        self, interface: str, frames: Sequence[bytes], to: Receiver, read: bool = True, window: int = WINDOW
    ) -> Ledger:
        """Send a window of frames at a time, and wait for each to be processed. Returns the last ledger."""
        self.await_new_readers()
        ledger = to.stats()
        with self.network.socket(interface) as link:
            for start in range(0, len(frames), window):
                burst = frames[start : start + window]
                for frame in burst:
                    link.send(frame)
                ledger = to.rest(ledger["received"] + len(burst), read)
        return ledger

    def memif(self, number: int = 0, role: str = "server") -> str:
        """A shared-memory port. It changes no frame, and makes headgate-gen wait when it is full."""
        path = self.folder / f"memif{number}"
        return f"net_memif{number},role={role},socket={path},socket-abstract=no"

    def generator(self, *options: Word, memif: int = 0) -> Process:
        """Start headgate-gen, connected to the running primary that has the port Lab.memif(memif).

        A port can be used by only one generator, which stays connected after it has sent everything.
        If it disconnected, DPDK would unmap its memory while an lcore of the primary still polls it.
        """
        self.await_new_readers()
        flags = [*self.eal(ports=[self.memif(memif, "client")]), "--no-huge", "-m", "128"]
        return self.start(program("headgate-gen"), *flags, "--", "--linger=1d", *options)

    @staticmethod
    def sent(generator: Process) -> int:
        """Wait for a generator's end, however long it takes, and return how many frames it sent."""
        report = generator.wait_for(
            lambda: re.search(r"sent (\d+) ", generator.output()), "its report", math.inf
        )
        return int(report[1])

    def halt(self, generator: Process) -> int:
        """End a generator that has no limit, and return how many frames it sent."""
        generator.signal(signal.SIGTERM)
        return self.sent(generator)

    def generate(self, to: Receiver, *options: Word, memif: int = 0, read: bool = True) -> Ledger:
        """Run a generator to its end, and wait until its frames are processed."""
        before = to.stats()["received"]
        return to.rest(before + self.sent(self.generator(*options, memif=memif)), read)

    def replay(self, frames: Iterable[bytes], to: Receiver, memif: int = 0) -> Ledger:
        """Send frames through a memif port, and wait until they are processed."""
        capture = pcap.write(self.path("replay.pcap"), frames)
        return self.generate(to, "--replay", capture, GENTLE_RATE, memif=memif)
