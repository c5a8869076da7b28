"""DPDK's own programs as peers."""

import shutil
import subprocess
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from lab.process import Word

from . import counters
from .rows import Reading
from .rules import Rules
from .sources import SINK, Looped, Source
from .testbed import CACHE, CONTROL_CPU, FORWARDING_CPU, Testbed

EXAMPLES = Path("/usr/share/dpdk/examples")


def _race(testbed: Testbed, source: Source, program: Word, *options: Word) -> Reading:
    prefix = testbed.prefix()
    process = testbed.start(
        program, *testbed.eal(prefix, ports=[source.port(testbed), SINK]), *source.flags(testbed), *options
    )
    probe = partial(counters.sample, testbed, prefix)
    counters.warm_up(process, probe, 100_000)
    return counters.rates(testbed, process, probe)


@dataclass(frozen=True)
class Testpmd:
    """Forwards without looking at a frame, so its time is that of the source and the sink."""

    source: Source
    label = "testpmd"

    def measure(self, testbed: Testbed) -> Reading:
        options = f"--total-num-mbufs={self.source.buffers}", "--stats-period=100", "--no-flush-rx"
        return _race(testbed, self.source, "dpdk-testpmd", "--", *options)


def _pkg_config(question: str) -> list[str]:
    return subprocess.check_output(["pkg-config", question, "libdpdk"], text=True).split()


@cache
def _l3fwd() -> Path:
    """Debian's copy of the example, built for this CPU and without the offload that virtual ports lack."""
    home = CACHE / f"l3fwd-{_pkg_config('--modversion')[0]}"
    binary = home / "dpdk-l3fwd"
    if not binary.exists():
        for name in ("l3fwd", "common"):
            shutil.copytree(EXAMPLES / name, home / name, dirs_exist_ok=True)
        main = home / "l3fwd" / "main.c"
        main.write_text(main.read_text().replace("= RTE_ETH_RX_OFFLOAD_CHECKSUM", "= 0"))
        flags = [
            "-O3",
            "-w",
            *_pkg_config("--cflags"),
            "-march=native",
            "-DALLOW_EXPERIMENTAL_API",
            "-Icommon",
        ]
        sources = [main, *main.parent.glob("l3fwd_*.c")]
        subprocess.run(["cc", *flags, *sources, "-o", binary, *_pkg_config("--libs")], cwd=home, check=True)
    return binary


@dataclass(frozen=True)
class L3fwd:
    """Filters with rte_acl on the widest vectors at hand, and does not balance."""

    source: Source
    rules: Rules
    label = "l3fwd"

    def measure(self, testbed: Testbed) -> Reading:
        route = "R{0}/0 {0}/0 0 : 65535 0 : 65535 0/0x00 1\n"
        ipv4 = testbed.write("4.rules", self.rules.file(testbed).read_text() + route.format("0.0.0.0"))
        ipv6 = testbed.write("6.rules", route.format(":".join(["0000"] * 8)))
        algorithm = "avx512x32" if "avx512bw" in Path("/proc/cpuinfo").read_text() else "avx2"
        queues = self.source.queues if isinstance(self.source, Looped) else 1
        config = ",".join(f"(0,{queue},{1 + queue})" for queue in range(queues))
        options = ["-p", "3", f"--config={config}", "--lookup=acl", "--parse-ptype", f"--alg={algorithm}"]
        options += [f"--rule_ipv4={ipv4}", f"--rule_ipv6={ipv6}"]
        if isinstance(self.source, Looped) and self.source.flows > 4000:
            # l3fwd sizes its mempool by its queues, and the pool must hold the whole capture.
            options.append("--rx-queue-size=65535")
        testbed.placement = f"1@{FORWARDING_CPU}" + f",2@{CONTROL_CPU}" * (queues > 1)
        return _race(testbed, self.source, _l3fwd(), "--force-max-simd-bitwidth=512", "--", *options)
