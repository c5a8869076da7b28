"""What a runner reads from its port 0."""

import shutil
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from lab import pcap, program

from . import captures, rules
from .testbed import CACHE, Testbed

SINK = "net_null0,no-rx=1"
SPARE_BUFFERS = 31071


def plugin(testbed: Testbed, name: str) -> list[str]:
    """The EAL flags that load it. The EAL refuses one below a world-writable folder, so it gets a copy."""
    CACHE.mkdir(parents=True, exist_ok=True)
    copy = Path(shutil.copy(program(f"tests/bench/{name}"), CACHE / f"{testbed.folder.name}.so"))
    return ["-d", str(copy.replace(CACHE / name))]


@dataclass(frozen=True)
class Looped:
    """A capture that net_pcap keeps in the runner's own buffers, and copies out for ever."""

    flows: int
    rule_count: int = 0  # Some flows are built to match the rule set of this size.
    shape: str = "plain"
    size: int = 64
    foreign: bool = False
    queues: int = 1  # Each has the frames that RSS would give it.

    @property
    def buffers(self) -> int:
        return self.flows + SPARE_BUFFERS

    @property
    def warm_up(self) -> int:
        """Frames after which every connection is established."""
        return 6 * max(self.flows, captures.FEWEST_FRAMES)

    def port(self, testbed: Testbed) -> str:
        @cache
        def every_frame() -> list[bytes]:
            seed = testbed.settings.seed
            to_match = rules.random_rules(self.rule_count, seed)
            return captures.frames(self.flows, to_match, self.size, self.shape, self.foreign, seed)

        def write(queue: int, path: Path) -> None:
            pcap.write(path, captures.of_queue(every_frame(), queue, self.queues))

        # A secondary process gets only 63 bytes of these arguments, and DPDK may crash on what is left.
        files = (
            testbed.cached_file(f"{hash(self) % 2**32:08x}-{n}.pcap", partial(write, n))
            for n in range(self.queues)
        )
        return f"net_pcap0,{','.join(f'rx_pcap={file}' for file in files)},infinite_rx=1"

    def flags(self, testbed: Testbed) -> list[str]:
        return []


@dataclass(frozen=True)
class Synthetic:
    """headgate-gen's traffic model, in tests/bench/source.c. It writes headers, and no payload."""

    flows: int
    mix: str = "uniform"
    size: int = 64
    copy_period: int = 0  # One frame in this many is a duplicate.

    @property
    def buffers(self) -> int:
        return SPARE_BUFFERS

    @property
    def warm_up(self) -> int:
        """Frames after which every connection is established, or a table of the default size is full."""
        return 16 * self.flows if self.mix == "uniform" else 4_000_000

    def port(self, testbed: Testbed) -> str:
        return "net_null_source"

    def flags(self, testbed: Testbed) -> list[str]:
        """The EAL flags that load the plugin. Also puts its settings in the testbed's environment."""
        words = self.mix, self.flows, self.size, testbed.settings.seed, self.copy_period
        testbed.environment["BENCH_SOURCE"] = " ".join(map(str, words))
        return plugin(testbed, "bench-source.so")


Source = Looped | Synthetic
