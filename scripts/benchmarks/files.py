"""headgate-split and tcpdump, on one large capture in the page cache."""

import os
import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from lab import pcap, program
from lab.process import Word

from .daemon import WAYS, check_spread
from .rows import RATE, Reading
from .testbed import Testbed, require

FRAMES = 2_800_000  # a gigabyte of this mix


def _capture(testbed: Testbed) -> Path:
    def write(path: Path) -> None:
        eal = *testbed.eal(ports=[f"net_pcap0,tx_pcap={path}"]), "--no-huge", "-m", "128"
        traffic = "--mix=realistic", "--flows=10k", f"--count={FRAMES}", f"--seed={testbed.settings.seed}"
        testbed.run(program("headgate-gen"), *eal, "--", *traffic, "--linger=1ms")
        with path.open() as file:
            os.fsync(file)  # Or the kernel would write it out during some later launch.

    return testbed.cached_file("large.pcap", write)


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _timed(capture: Path, output: Path, *command: Word) -> Reading:
    """The command's speed in MB a second. It must write every frame to files in the output folder."""
    output.mkdir()
    start, spent = time.monotonic(), _processor_seconds()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    seconds, spent = time.monotonic() - start, _processor_seconds() - spent
    require(not done.returncode, done.stderr)
    size = capture.stat().st_size - pcap.FILE_HEADER.size
    parts = [path.stat().st_size - pcap.FILE_HEADER.size for path in output.glob("*.pcap")]
    require(sum(parts) == size, f"it wrote {sum(parts)} of {size} bytes")
    check_spread(parts)
    return {RATE: size / seconds / 1e6, "cpu_seconds": spent}


@dataclass(frozen=True)
class Split:
    label = "headgate-split"

    def measure(self, testbed: Testbed) -> Reading:
        capture, output = _capture(testbed), testbed.path("split")
        return _timed(capture, output, program("headgate-split"), capture, "-n", WAYS, "-w", output)


@dataclass(frozen=True)
class Tcpdump:
    label = "tcpdump"

    def measure(self, testbed: Testbed) -> Reading:
        capture, output = _capture(testbed), testbed.path("copy")
        return _timed(capture, output, "tcpdump", "-Z", "root", "-r", capture, "-w", output / "copy.pcap")
