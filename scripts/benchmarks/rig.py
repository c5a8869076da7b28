"""The settings of a run, and the lab in which one launch takes place."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import Lab, LabError, Process

# The forwarding CPU runs what is measured. The other runs control threads, readers and this program.
CPUS = sorted(os.sched_getaffinity(0))[:2]
OTHER, FORWARDING = CPUS[0], CPUS[-1]
BOTH = f"({OTHER},{FORWARDING})"
PINNED = f"0@{OTHER},1@{FORWARDING}"

READER_LCORE = "127"
WARM_UP = 0.15
CACHE = Path.home() / ".cache" / "headgate-bench"


@dataclass(frozen=True)
class Settings:
    scratch: Path
    seed: int
    seconds: float
    endurance: float
    gbits: float
    hold: bool
    options: Sequence[str]


def require(condition: object, complaint: str) -> None:
    """A launch that did not do its job has no figure."""
    if not condition:
        raise LabError(complaint)


class Rig(Lab):
    """A lab whose lcores are where the runner puts them."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.placement = PINNED
        self.reader_cpus = str(OTHER)
        self.memif_slots = 1024

    def eal(self, prefix: str | None = None, lcores: str = "0", ports: Sequence[str] = ()) -> list[str]:
        placement = f"{lcores}@{self.reader_cpus}" if lcores == READER_LCORE else self.placement
        flags = super().eal(prefix, lcores, ports)
        return [f"--lcores={placement}" if flag.startswith("--lcores=") else flag for flag in flags]

    def memif(self, number: int = 0, role: str = "server") -> str:
        return f"{super().memif(number, role)},rsize={self.memif_slots.bit_length() - 1}"

    def kept(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file that is written once for all launches."""
        path = self.settings.scratch / name
        if not path.exists():
            write(unfinished := self.settings.scratch / "unfinished")
            unfinished.rename(path)
        return path

    def let_run(self, process: Process, seconds: float | None = None) -> None:
        """The time that is measured."""
        if self.settings.hold:
            print(f"{process.name} runs: perf record -p {process.pid}", file=sys.stderr)
            for control in self.folder.glob("*.sock"):
                print(f"  headgatectl --control {control} top", file=sys.stderr)
        time.sleep(seconds or self.settings.seconds)
        if not process.alive():
            raise process.failure(f"ended with status {process.child.returncode}")
