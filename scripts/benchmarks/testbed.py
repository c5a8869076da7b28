"""The settings of a run, and the lab in which one launch takes place."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import Lab, LabError, Process, program

# The forwarding CPU runs what is measured. The control CPU runs control threads, readers and this program.
CPUS = sorted(os.sched_getaffinity(0))[:2]
CONTROL_CPU, FORWARDING_CPU = CPUS[0], CPUS[-1]
BOTH_CPUS = f"({CONTROL_CPU},{FORWARDING_CPU})"
PINNED = f"0@{CONTROL_CPU},1@{FORWARDING_CPU}"
TWO_WORKERS = f"{PINNED},2@{CONTROL_CPU}"

READER_LCORE = "127"
WARM_UP = 0.15
CACHE = Path.home() / ".cache" / "headgate-bench"


@dataclass(frozen=True)
class Settings:
    """The command line's options, and a scratch folder that lasts for the whole run."""

    scratch: Path
    seed: int
    seconds: float
    endurance: float
    gbits: float
    flood: int
    hold: bool
    options: Sequence[str]


def require(condition: object, message: str) -> None:
    """Fail the launch unless the condition holds. Its rows are then shown as INVALID."""
    if not condition:
        raise LabError(message)


def crossing_time() -> float:
    """The nanoseconds that a cache line takes between the two CPUs, where the host runs them just now."""
    return float(subprocess.check_output([program("tests/bench/bench-crossing"), *map(str, CPUS)]))


class Testbed(Lab):
    """A lab that pins lcores to CPUs.

    placement is the EAL's --lcores for the programs that are started next. With None they are not pinned.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.placement: str | None = PINNED
        self.memif_slots = 1024

    def eal(self, prefix: str | None = None, lcores: str = "0", ports: Sequence[str] = ()) -> list[str]:
        placement = f"{lcores}@{CONTROL_CPU}" if lcores == READER_LCORE else self.placement
        flags = super().eal(prefix, lcores, ports)
        if placement is None:
            return flags
        return [f"--lcores={placement}" if flag.startswith("--lcores=") else flag for flag in flags]

    def memif(self, number: int = 0, role: str = "server") -> str:
        return f"{super().memif(number, role)},rsize={self.memif_slots.bit_length() - 1}"

    def cached_file(self, name: str, write: Callable[[Path], object]) -> Path:
        """The file of this name. The first launch that asks for it writes it, and later ones reuse it."""
        path = self.settings.scratch / name
        if not path.exists():
            write(unfinished := self.settings.scratch / "unfinished")
            unfinished.rename(path)
        return path

    def run_measured_interval(self, process: Process, seconds: float | None = None) -> None:
        """Sleep for the time that is measured, and check that the process survived it."""
        if self.settings.hold:
            print(f"{process.name} runs: perf record -p {process.pid}", file=sys.stderr)
            for control in self.folder.glob("*.sock"):
                print(f"  headgatectl --control {control} top", file=sys.stderr)
        time.sleep(seconds or self.settings.seconds)
        if not process.alive():
            raise process.failure(f"ended with status {process.child.returncode}")
