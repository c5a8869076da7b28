"""Runs in which frames come at a fixed rate, and what a full port refuses is lost."""

import os
import re
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from lab import Primary, Process, drops

from .captures import FCS
from .daemon import WAYS, agents, delivered
from .handoff import finish_reader, start_reader
from .rows import Reading
from .rules import Rules
from .sources import SINK, Synthetic
from .testbed import CONTROL_CPU, FORWARDING_CPU, Testbed, require

LOSS_TARGET = 0.001  # percent
SIZE = 1500
HIGHEST_TRIED, BISECTIONS, TRIAL = 64, 6, 5
BURST_FRAMES, BURST_RATE = 200_000, "2Mpps"


def _generator(testbed: Testbed, *options: str) -> Process:
    testbed.placement = f"0@{CONTROL_CPU}"
    return testbed.generator("--lossy", f"--seed={testbed.settings.seed}", *options)


def _threads(process: Process) -> list[int]:
    return [int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir()]


def _make_realtime(thread: int) -> None:
    os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(1))


def _milliseconds_away(thread: int) -> dict[str, float]:
    """For how long other threads have kept it from its CPU, and the hypervisor that CPU from running."""
    waited = int(Path(f"/proc/{thread}/schedstat").read_text().split()[1])
    times = re.findall(rf"^cpu{FORWARDING_CPU} (.*)", Path("/proc/stat").read_text(), re.MULTILINE)[0]
    return {"preempted": waited / 1e6, "stolen": 1000 * int(times.split()[7]) / os.sysconf("SC_CLK_TCK")}


@dataclass(frozen=True)
class Endurance:
    """The source is inside the daemon's process and writes only headers, so the reader has the other CPU.

    No CPU is isolated here, and any ordinary process could take one for longer than the port's queue lasts.
    So the lcore and the reader get the priority that "headgate-host realtime" gives. The reader sleeps when
    its rings are empty, or the kernel would stop it for 50 ms each second to let all other threads run.
    """

    label = "endurance"

    def measure(self, testbed: Testbed) -> Reading:
        settings, source, start = testbed.settings, Synthetic(1000, size=SIZE), testbed.path("start")
        rate = round(settings.gbits * 1e9 / 8 / (SIZE - FCS))
        count = round(rate * settings.endurance)
        testbed.environment["BENCH_PACE"] = f"{rate} {count} {start}"
        rings, rules = f"--sensor=ring:r,count={WAYS}", f"--rules={Rules(10_000).file(testbed)}"
        options = "--input=0", rings, rules, "--idle=spin"
        daemon = testbed.daemon(
            *options, *settings.options, ports=[source.port(testbed)], eal=source.flags(testbed)
        )
        reader = start_reader(
            testbed, daemon.prefix, [f"r{number}" for number in range(WAYS)], "--pause=100us"
        )
        daemon.wait_for_state("up")
        (lcore,) = (
            each for each in _threads(daemon.process) if os.sched_getaffinity(each) == {FORWARDING_CPU}
        )
        _make_realtime(lcore)
        _make_realtime(reader.pid)
        before = _milliseconds_away(lcore)
        start.touch()
        testbed.run_measured_interval(daemon.process, settings.endurance)
        daemon.process.wait_for_output("the source lost")
        away = {cause: time - before[cause] for cause, time in _milliseconds_away(lcore).items()}
        report = re.findall(r"lost (\d+) frames in (\d+) overflows.* (\S+) ms", daemon.process.output())[0]
        refused = int(report[0])
        sent = count - refused
        dropped = drops(daemon.rest(sent))
        wanted = sent + refused - dropped.pop("rule", 0)
        lost = wanted - sum(finish_reader(reader)[0])
        require(
            lost == refused + sum(dropped.values()), f"{lost} were lost, but {refused} refused and {dropped}"
        )
        losses = {"loss": lost, "port": refused, "daemon": lost - refused}
        reading = {place: 100 * count / wanted for place, count in losses.items()} | dropped
        gaps = {"overflows": int(report[1]), "gap": float(report[2])}
        return reading | gaps | away | {"offered": settings.gbits}


@dataclass(frozen=True)
class Highest:
    """Bisects for the highest rate that holds in short trials. Only a long run can confirm it."""

    label = "highest rate"

    def measure(self, testbed: Testbed) -> Reading:
        holds, fails = 0.0, float(HIGHEST_TRIED)
        for _ in range(BISECTIONS):
            gbits = (holds + fails) / 2
            with Testbed(
                replace(testbed.settings, gbits=gbits, endurance=TRIAL * testbed.settings.seconds)
            ) as own:
                reading = Endurance().measure(own)
            print(f"    {gbits:g} Gbit/s: {reading}", file=sys.stderr)
            held = reading["loss"] < LOSS_TARGET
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

        sent = testbed.sent(_generator(testbed, f"--count={BURST_FRAMES}", f"--rate={BURST_RATE}"))
        return reading | {"lost": BURST_FRAMES - delivered(daemon.rest(sent))}
