"""The workbench: it owns a folder, a network and every process, and leaves none of them behind."""

import math
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Protocol, Self

from . import pcap
from .build import program
from .ledger import Ledger
from .network import Network
from .primary import Primary
from .process import Process, Word

# Fewer frames than any queue on the way holds, even if each is cut in two.
WINDOW = 256
# Slow enough for sensors that share a CPU.
GENTLE_RATE = "--rate=20kpps"


class Receiver(Protocol):
    def stats(self) -> Ledger: ...
    def rest(self, received: int = 0, read: bool = True) -> Ledger: ...


def hugepage_mounts() -> list[Path]:
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return [Path(fields[1]) for fields in mounts if fields[2] == "hugetlbfs"]


def missing_privilege() -> str | None:
    """Why primaries with readers cannot run here, or None if they can."""
    if os.geteuid():
        return "needs root"
    if not hugepage_mounts() or not int(Path("/proc/sys/vm/nr_hugepages").read_text()):
        return "needs hugepages"
    return None


class Lab:
    """As root, every process runs in the lab's network. Another user's lab has none."""

    def __init__(self) -> None:
        # Not the caller's folder: a socket's path must stay short.
        self.folder = Path(tempfile.mkdtemp(prefix="lab-"))
        self.environment = os.environ | {"RUNTIME_DIRECTORY": str(self.folder)}
        self.processes: list[Process] = []
        self._network = None if os.geteuid() else Network()
        self._numbers = count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            process.kill()
        if self._network:
            self._network.close()
            for mount in hugepage_mounts():
                for page in mount.glob(f"{self.folder.name}-*"):
                    page.unlink(missing_ok=True)  # Any EAL that starts removes unused ones.
        shutil.rmtree(self.folder)

    @property
    def network(self) -> Network:
        if not self._network:
            raise PermissionError("a private network needs root")
        return self._network

    def path(self, name: str) -> Path:
        """A fresh path that ends in name."""
        return self.folder / f"{next(self._numbers)}-{name}"

    def write(self, name: str, text: str) -> Path:
        path = self.path(name)
        path.write_text(text)
        return path

    def prefix(self) -> str:
        """A fresh --file-prefix, whose hugepage files the lab will remove."""
        return f"{self.folder.name}-{next(self._numbers)}"

    def eal(self, prefix: str | None = None, lcores: str = "0", ports: Sequence[str] = ()) -> list[str]:
        """EAL flags that touch no real device and fold the lcores onto two CPUs. Ports count from 0."""
        cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
        flags = ["--no-pci", f"--file-prefix={prefix or self.prefix()}", f"--lcores=({lcores})@({cpus})"]
        return flags + [f"--vdev={port}" for port in ports]

    def start(self, *command: Word, name: str = "") -> Process:
        log = self.path(f"{name or Path(str(command[0])).name}.log")
        if self._network:
            with self._network.entered():
                self.processes.append(Process(command, log, self.environment))
        else:
            self.processes.append(Process(command, log, self.environment))
        return self.processes[-1]

    def run(self, *command: Word) -> str:
        """Run a command that must succeed, and return its output."""
        return self.start(*command).succeed()

    def daemon(
        self, *options: Word, ports: Sequence[str], lcores: int = 1, eal: Sequence[str] = ()
    ) -> Primary:
        return Primary(self, "headgate", options, ports, lcores, eal)

    def agent(
        self, *options: Word, ports: Sequence[str], lcores: int = 1, eal: Sequence[str] = ()
    ) -> Primary:
        return Primary(self, "headgate-agent", options, ports, lcores, eal)

    def send(
        self, interface: str, frames: Sequence[bytes], to: Receiver, read: bool = True, window: int = WINDOW
    ) -> Ledger:
        """Send without loss, by waiting for rest after each window. Returns the ledger at the end."""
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
        """Start headgate-gen towards the running primary that has the port Lab.memif(memif), once a port.

        It stays connected at its end, as DPDK unmaps a departing peer's memory under a polling lcore.
        """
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
        """Run a generator to its end, and wait for rest."""
        before = to.stats()["received"]
        return to.rest(before + self.sent(self.generator(*options, memif=memif)), read)

    def replay(self, frames: Iterable[bytes], to: Receiver, memif: int = 0) -> Ledger:
        """Send frames through a memif port, and wait for rest."""
        capture = pcap.write(self.path("replay.pcap"), frames)
        return self.generate(to, "--replay", capture, GENTLE_RATE, memif=memif)
