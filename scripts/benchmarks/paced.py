"""Runs in which headgate-gen sends at a fixed rate, and what a full port refuses is lost."""

import re
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from lab import Primary, Process, drops

from .daemon import agents, delivered
from .handoff import finish_reader, start_reader
from .rows import Reading
from .rules import Rules
from .sources import SINK
from .testbed import CONTROL_CPU, Testbed, require

LOSS_TARGET = 0.001  # percent
SIZE = 1500
HIGHEST_TRIED, BISECTIONS, TRIAL = 64, 6, 5
BURST_FRAMES, BURST_RATE = 200_000, "2Mpps"


def _generator(testbed: Testbed, *options: str) -> Process:
    testbed.placement = f"0@{CONTROL_CPU}"
    return testbed.generator("--lossy", f"--seed={testbed.settings.seed}", *options)


def _outcome(testbed: Testbed, generator: Process) -> tuple[int, int, float]:
    """Wait for the generator's end. Returns the frames sent, the frames refused, and the seconds it ran."""
    sent, report = testbed.sent(generator), generator.output()
    return sent, int(re.findall(r"dropped (\d+) ", report)[0]), float(re.findall(r" in (\S+) s:", report)[0])


@dataclass(frozen=True)
class Endurance:
    """The generator and the daemon each copy every frame, so each has a CPU. The reader shares one."""

    reader_cpus: str
    label = "endurance"

    def measure(self, testbed: Testbed) -> Reading:
        testbed.memif_slots, testbed.reader_cpus = 1 << 14, self.reader_cpus
        options = (
            "--input=0",
            "--sensor=ring:r",
            f"--rules={Rules(10_000).file(testbed)}",
            *testbed.settings.options,
        )
        daemon = testbed.daemon(*options, ports=[testbed.memif()])
        reader = start_reader(testbed, daemon.prefix, ["r"])
        pace = (
            f"--rate={testbed.settings.gbits * 1000:.0f}Mbps",
            f"--duration={testbed.settings.endurance * 1000:.0f}ms",
        )
        generator = _generator(testbed, f"--size={SIZE}", *pace)
        testbed.run_measured_interval(daemon.process, testbed.settings.endurance)
        sent, refused, seconds = _outcome(testbed, generator)
        dropped = drops(daemon.rest(sent))
        wanted = sent + refused - dropped.pop("rule", 0)
        lost = wanted - finish_reader(reader)[0][0]
        require(
            lost == refused + sum(dropped.values()), f"{lost} were lost, but {refused} refused and {dropped}"
        )
        losses = {"loss": lost, "port": refused, "daemon": lost - refused}
        reading = {place: 100 * count / wanted for place, count in losses.items()} | dropped
        # The generator's rate leaves out the frame check sequence, so this does too.
        return reading | {"offered": (sent + refused) * (SIZE - 4) * 8 / seconds / 1e9}


@dataclass(frozen=True)
class Highest:
    """Bisects for the highest rate that holds in short trials. Only a long run can confirm it."""

    trial: Endurance
    label = "highest rate"

    def measure(self, testbed: Testbed) -> Reading:
        holds, fails = 0.0, float(HIGHEST_TRIED)
        for _ in range(BISECTIONS):
            gbits = (holds + fails) / 2
            with Testbed(
                replace(testbed.settings, gbits=gbits, endurance=TRIAL * testbed.settings.seconds)
            ) as own:
                reading = self.trial.measure(own)
            print(f"    {gbits:g} Gbit/s: {reading}", file=sys.stderr)
            held = reading["loss"] < LOSS_TARGET and reading["offered"] > 0.99 * gbits
            holds, fails = (gbits, fails) if held else (holds, gbits)
        return {"highest": holds}


def _thread_seconds(daemon: Primary) -> dict[str, float]:
    """CPU time by forwarding lcore's number, and for all other threads as "control"."""
    seconds = {"control": 0.0}
    for task in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        lcore = re.search(r"worker-?(\d+)", (task / "comm").read_text())
        name = lcore[1] if lcore else "control"
        seconds[name] = seconds.get(name, 0) + int((task / "schedstat").read_text().split()[0]) / 1e9
    return seconds


@dataclass(frozen=True)
class Idle:
    """Each role's CPU use without traffic, and then the loss from a burst that is longer than any queue."""

    placement: str
    label = "idle"

    def measure(self, testbed: Testbed) -> Reading:
        testbed.memif_slots, testbed.placement = 4096, self.placement  # as many as a NIC's queue is given
        options = ["--input=0", "--output=1", "--idle=sleep", *(f"--sensor={sensor}" for sensor in agents())]
        daemon = testbed.daemon(*options, *testbed.settings.options, ports=[testbed.memif(), SINK])
        roles = {str(lcore["id"]): lcore["role"] for lcore in daemon.stats()["lcores"]} | {
            "control": "control"
        }
        start, before = time.monotonic(), _thread_seconds(daemon)
        testbed.run_measured_interval(daemon.process)
        after, seconds = _thread_seconds(daemon), time.monotonic() - start
        reading = {role: 100 * (after[name] - before[name]) / seconds for name, role in roles.items()}

        sent, _, _ = _outcome(testbed, _generator(testbed, f"--count={BURST_FRAMES}", f"--rate={BURST_RATE}"))
        return reading | {"lost": BURST_FRAMES - delivered(daemon.rest(sent))}
