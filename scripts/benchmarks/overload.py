"""What a sensor still sees under overload, and how evenly elephant flows are spread."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import median

from lab import BUILD, ROOT, LabError, Ledger, Primary, frames, pcap, samples
from lab.spread import busiest_over_mean
from lab.stock import RoomySuricata

from .rows import Reading
from .testbed import Settings, Testbed, require

CONNECTIONS = 3000
CONCURRENT_CONNECTIONS = 10
CONNECTION_RATE = 2000  # Frames a second, which puts the frames of one connection 5 ms apart.

# The elephants are sent this many times as fast as Suricata reads them.
OVERLOAD_FACTOR = 4
# A run in which less was offered than this many times what Suricata read is no overload.
LEAST_OVERLOAD = 1.5
FIRST_TRIAL_RATE = 50_000
TRIAL_SECONDS = 2
NEARLY_FULL_QUEUE = 5000

# Rules without a fast pattern cost time on every payload, as a large rule set does.
COSTLY_RULES = "".join(
    f'alert ip any any -> any any (dsize:>1000; pcre:"/[a-z]{{3}}{number}\\d+x/"; sid:{100 + number};)\n'
    for number in range(30)
)

SPREAD_PACKETS = 3_000_000
SPREAD_SEEDS = 5


@cache
def _build_tail_drop() -> str:
    """Build a daemon that does not shed, and return its path within the build folder."""
    folder = BUILD / "tail-drop"
    if not (folder / "build.ninja").exists():
        setup = ["meson", "setup", str(folder), str(ROOT), "-Dshedding=false", "-Dtests=disabled"]
        subprocess.run(setup, check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["ninja", "--quiet", "-C", folder, "headgate"], check=True, stdout=sys.stderr)
    return f"{folder.name}/headgate"


def _queued(ledger: Ledger) -> int:
    return int(ledger["sensors"][0]["queued"])


class _BusySuricata:
    """A daemon with three memif inputs and one Suricata thread. Input 0 gets three elephant flows."""

    def __init__(self, testbed: Testbed, program: str, rate: int) -> None:
        testbed.placement = None
        options = ["-i", "0", "-i", "1", "-i", "2", "-s", "suricata:ids,threads=1", *testbed.settings.options]
        self.daemon = Primary(testbed, program, options, [*map(testbed.memif, range(3))], lcores=1, eal=())
        rules = testbed.write("leak.rules", samples.RULES + COSTLY_RULES)
        self.suricata = RoomySuricata(self.daemon, "ids", rules)
        self.elephants = testbed.generator("--flows=3", "--size=1518", f"--rate={rate}pps")
        self.daemon.wait_for(lambda now: now["received"], "traffic")

    def rates(self, during: Callable[[], object]) -> tuple[float, float]:
        """The frames a second that were offered, and that Suricata read, while the function ran."""
        before = self.daemon.stats()
        during()
        after = self.daemon.stats()
        first, last = (now["sensors"][0]["delivered"] - _queued(now) for now in (before, after))
        require(last > first, "Suricata read nothing")
        seconds = after["uptime"] - before["uptime"]
        return (after["received"] - before["received"]) / seconds, (last - first) / seconds


def _find_overloading_rate(settings: Settings) -> int:
    """Double the rate until Suricata falls behind. What it reads then is its capacity."""
    rate = FIRST_TRIAL_RATE
    while True:
        with Testbed(settings) as testbed:
            offered, read = _BusySuricata(testbed, "headgate", rate).rates(lambda: time.sleep(TRIAL_SECONDS))
        print(f"    {rate:,} frames/s asked, {offered:,.0f} offered, {read:,.0f} read", file=sys.stderr)
        if offered > LEAST_OVERLOAD * read:
            return int(OVERLOAD_FACTOR * read)
        if offered < rate / 2:
            raise LabError(f"Suricata keeps up with the {offered:,.0f} frames/s that this machine can send")
        rate *= 2


def _overloading_rate(testbed: Testbed) -> int:
    """The rate is found once, so that every launch is offered the same."""
    path = testbed.cached_file(
        "overloading-rate", lambda new: new.write_text(str(_find_overloading_rate(testbed.settings)))
    )
    return int(path.read_text())


@dataclass(frozen=True)
class Alerts:
    """The percentage of short connections that raise their alert in an overloaded Suricata."""

    shedding: bool
    syn_flood: bool

    @property
    def label(self) -> str:
        return "shedding" if self.shedding else "tail drop"

    def measure(self, testbed: Testbed) -> Reading:
        connections = samples.leaks(CONNECTIONS)
        short_frames = [
            frame
            for first in range(0, CONNECTIONS, CONCURRENT_CONNECTIONS)
            for frame in frames.interleave(connections[first : first + CONCURRENT_CONNECTIONS])
        ]
        replay = (
            "--replay",
            pcap.write(testbed.path("short.pcap"), short_frames),
            f"--rate={CONNECTION_RATE}pps",
        )

        program = "headgate" if self.shedding else _build_tail_drop()
        busy = _BusySuricata(testbed, program, _overloading_rate(testbed))
        busy.daemon.wait_for(lambda now: _queued(now) > NEARLY_FULL_QUEUE, "the queue to fill")
        generators = [busy.elephants]
        if self.syn_flood:
            flood = testbed.settings.flood
            generators.append(testbed.generator("--mix=syn-flood", f"--rate={flood}pps", memif=1))
            busy.daemon.wait_for(lambda now: now["inputs"][1]["received"] > flood, "a second of flood")

        offered, read = busy.rates(lambda: testbed.sent(testbed.generator(*replay, memif=2)))
        require(offered > LEAST_OVERLOAD * read, f"no overload: Suricata read {read / offered:.0%}")
        busy.daemon.rest(sum(map(testbed.halt, generators)) + len(short_frames))
        fired = len(busy.suricata.finish())
        return {"fired": 100 * fired / CONNECTIONS, "offered": offered, "read": read}


@dataclass(frozen=True)
class Spread:
    """The busiest sensor's packets over the mean. The result depends on the seed, so it tries several."""

    option: str
    label = "spread"

    def measure(self, testbed: Testbed) -> Reading:
        settings = testbed.settings
        ratios = []
        for offset in range(SPREAD_SEEDS):
            with Testbed(settings) as trial:
                trial.placement = None
                options, seed = (self.option, *settings.options), (settings.seed + offset) % 2**64
                ratios.append(busiest_over_mean(trial, SPREAD_PACKETS, *options, seed=seed))
        return {"median": median(ratios), "least": min(ratios), "most": max(ratios)}
