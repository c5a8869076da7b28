"""What a runner reads from its port 0."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import pcap, program

from . import captures, rules
from .rig import CACHE, Rig

SINK = "net_null0,no-rx=1"
SPARE_BUFFERS = 31071


@dataclass(frozen=True)
class Looped:
    """A capture that net_pcap keeps in the runner's own buffers, and copies out for ever."""

    flows: int
    aimed_at: int = 0  # so many rules
    shape: str = "plain"
    size: int = 64
    foreign: bool = False

    @property
    def buffers(self) -> int:
        return self.flows + SPARE_BUFFERS

    @property
    def warm_up(self) -> int:
        """Frames after which every connection is established."""
        return 6 * max(self.flows, captures.FEWEST_FRAMES)

    def port(self, rig: Rig) -> str:
        def write(path: Path) -> None:
            seed = rig.settings.seed
            aims = rules.drawn(self.aimed_at, seed)
            pcap.write(path, captures.frames(self.flows, aims, self.size, self.shape, self.foreign, seed))

        return f"net_pcap0,rx_pcap={rig.kept(f'{hash(self):x}.pcap', write)},infinite_rx=1"

    def flags(self, rig: Rig) -> list[str]:
        return []


@dataclass(frozen=True)
class Synthetic:
    """headgate-gen's traffic model, in tests/bench/source.c. It writes headers, and no payload."""

    flows: int
    mix: str = "uniform"
    size: int = 64
    copy_period: int = 0  # every so many frames, one is a second copy

    @property
    def buffers(self) -> int:
        return SPARE_BUFFERS

    @property
    def warm_up(self) -> int:
        """Frames after which every connection is established, or a table of the default size is full."""
        return 6 * self.flows if self.mix == "uniform" else 4_000_000

    def port(self, rig: Rig) -> str:
        return "net_null_source"

    def flags(self, rig: Rig) -> list[str]:
        """Also puts the model's settings in the rig's environment."""
        words = self.mix, self.flows, self.size, rig.settings.seed, self.copy_period
        rig.environment["BENCH_SOURCE"] = " ".join(map(str, words))
        # The EAL loads nothing from below a folder that everyone may write, where a build may well be.
        CACHE.mkdir(parents=True, exist_ok=True)
        copy = Path(shutil.copy(program("tests/bench/bench-source.so"), CACHE / f"{rig.folder.name}.so"))
        return ["-d", str(copy.replace(CACHE / "bench-source.so"))]


Source = Looped | Synthetic
