"""A temporary folder, a private network and the processes in them, all removed at the end."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

from .network import Network
from .process import Process, Word


def hugepage_mounts() -> list[Path]:
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return [Path(fields[1]) for fields in mounts if fields[2] == "hugetlbfs"]


def missing_privilege() -> str | None:
    """Why DPDK primary and secondary processes cannot run here, or None if they can."""
    if os.geteuid():
        return "needs root"
    if not hugepage_mounts() or not int(Path("/proc/sys/vm/nr_hugepages").read_text()):
        return "needs hugepages"
    return None


class NewReader(NamedTuple):
    """A reader that has started, but that its primary may not have noticed yet."""

    process: Process
    sensors: Sequence[str]  # Each is a name, an identity or a family.
    control: Path | None = None  # The primary's socket, or None for any primary.


class Sandbox:
    """As root, every process runs in a private network namespace. Other users cannot make one."""

    def __init__(self) -> None:
        # The path of a Unix socket must be short, so the caller does not choose the folder.
        self.folder = Path(tempfile.mkdtemp(prefix="lab-"))
        self.environment = os.environ | {"RUNTIME_DIRECTORY": str(self.folder)}
        self.processes: list[Process] = []
        self.new_readers: list[NewReader] = []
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
                    # An EAL that starts elsewhere may delete an unused hugepage file first.
                    page.unlink(missing_ok=True)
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
        """A fresh --file-prefix, whose hugepage files are removed at the end."""
        return f"{self.folder.name}-{next(self._numbers)}"

    def eal(self, prefix: str | None = None, lcores: str = "0", ports: Sequence[str] = ()) -> list[str]:
        """EAL flags that probe no PCI device and run all lcores on two CPUs. ports[n] becomes port n."""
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
