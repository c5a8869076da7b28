"""Traffic from headgate-gen, which does not wait: the endurance run, and a burst after silence."""

import re
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from lab import Primary, Process, drops

from .daemon import agents, delivered
from .handoff import finish_reader, start_reader
from .rig import OTHER, Rig, require
from .rows import Reading
from .rules import Rules
from .sources import SINK

LOSS_TARGET = 0.001  # percent
SIZE = 1500
HIGHEST_TRIED, BISECTIONS, TRIAL = 64, 6, 5
BURST_FRAMES, BURST_RATE = 200_000, "2Mpps"


def _generator(rig: Rig, *options: str) -> Process:
    rig.placement = f"0@{OTHER}"
    return rig.generator("--lossy", f"--seed={rig.settings.seed}", *options)


def _outcome(rig: Rig, generator: Process) -> tuple[int, int, float]:
    """Once it has ended: the frames that its port took and refused, and its seconds."""
    sent, report = rig.sent(generator), generator.output()
    return sent, int(re.findall(r"dropped (\d+) ", report)[0]), float(re.findall(r" in (\S+) s:", report)[0])


@dataclass(frozen=True)
class Endurance:
    """The generator and the daemon each copy every frame, so each has a CPU. The reader shares one."""

    reader_cpus: str
    label = "endurance"

    def measure(self, rig: Rig) -> Reading:
        rig.memif_slots, rig.reader_cpus = 1 << 14, self.reader_cpus
        options = "--input=0", "--sensor=ring:r", f"--rules={Rules(10_000).file(rig)}", *rig.settings.options
        daemon = rig.daemon(*options, ports=[rig.memif()])
        reader = start_reader(rig, daemon.prefix, ["r"])
        pace = (
            f"--rate={rig.settings.gbits * 1000:.0f}Mbps",
            f"--duration={rig.settings.endurance * 1000:.0f}ms",
        )
        generator = _generator(rig, f"--size={SIZE}", *pace)
        rig.let_run(daemon.process, rig.settings.endurance)
        sent, refused, seconds = _outcome(rig, generator)
        dropped = drops(daemon.rest(sent))
        wanted = sent + refused - dropped.pop("rule", 0)
        lost = wanted - finish_reader(reader)[0][0]
        require(
            lost == refused + sum(dropped.values()), f"{lost} were lost, but {refused} refused and {dropped}"
        )
        losses = {"loss": lost, "port": refused, "daemon": lost - refused}
        reading = {place: 100 * count / wanted for place, count in losses.items()} | dropped
        # As the generator paces: without the frame check sequence.
        return reading | {"offered": (sent + refused) * (SIZE - 4) * 8 / seconds / 1e9}


@dataclass(frozen=True)
class Highest:
    """Bisects for the highest rate that holds in short trials. Only a long run can confirm it."""

    trial: Endurance
    label = "highest rate"

    def measure(self, rig: Rig) -> Reading:
        holds, fails = 0.0, float(HIGHEST_TRIED)
        for _ in range(BISECTIONS):
            gbits = (holds + fails) / 2
            with Rig(replace(rig.settings, gbits=gbits, endurance=TRIAL * rig.settings.seconds)) as own:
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
    """Percent of a CPU by role during a silence; then the frames lost of a burst that no queue holds."""

    placement: str
    label = "idle"

    def measure(self, rig: Rig) -> Reading:
        rig.memif_slots, rig.placement = 4096, self.placement  # as many as a NIC's queue is given
        options = ["--input=0", "--output=1", "--idle=sleep", *(f"--sensor={sensor}" for sensor in agents())]
        daemon = rig.daemon(*options, *rig.settings.options, ports=[rig.memif(), SINK])
        roles = {str(lcore["id"]): lcore["role"] for lcore in daemon.stats()["lcores"]} | {
            "control": "control"
        }
        start, before = time.monotonic(), _thread_seconds(daemon)
        rig.let_run(daemon.process)
        after, seconds = _thread_seconds(daemon), time.monotonic() - start
        reading = {role: 100 * (after[name] - before[name]) / seconds for name, role in roles.items()}

        sent, _, _ = _outcome(rig, _generator(rig, f"--count={BURST_FRAMES}", f"--rate={BURST_RATE}"))
        return reading | {"lost": BURST_FRAMES - delivered(daemon.rest(sent))}
