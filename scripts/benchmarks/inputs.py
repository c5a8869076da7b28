"""What ordering two inputs costs, and how fast a kernel interface is read."""

import os
import random
import re
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from lab import Primary, Process, af_packet, frames, pcap, program
from lab.process import Word

from . import captures
from .daemon import agents, check_drops, delivered
from .rows import RATE, Figure, Reading, Row, versus
from .sources import SINK, SPARE_BUFFERS
from .testbed import CONTROL_CPU, CPUS, FORWARDING_CPU, WARM_UP, Testbed, require

SENSORS = [f"--sensor={sensor}" for sensor in agents()]
EXCHANGES = 8
LIFETIME = 0.9  # Of a short connection, as a share of the loop.
BACKLOG = 100_000
BACKLOGS = 6  # The first two or three fault in pages and fill tables, and the fastest counts.
RING_FRAMES, SLOT_KB = 65536, 2
RECORD_HEADER = 16


def _conversation(number: int) -> list[bytes]:
    """A connection with as many frames in each direction, so that its legs stay level in a loop."""
    client, server = frames.hosts(number)
    ends, reached = [(client, server, 20000, 80), (server, client, 80, 20000)], [1000, 500_000]
    steps = [
        frames.SYN,
        frames.SYN | frames.ACK,
        *[frames.ACK] * 2 * EXCHANGES,
        *[frames.FIN | frames.ACK] * 2,
    ]
    result = []
    for step, flags in enumerate(steps):
        side, payload = step % 2, bytes(6 * (flags == frames.ACK))
        result.append(frames.tcp(*ends[side], payload, flags, reached[side], reached[1 - side]))
        reached[side] += len(payload) or 1
    return result


def _in_steady_state(flows: int, seed: int) -> list[bytes]:
    """A loop of short connections, in which each begins at a random time and pauses before it begins again.

    If all began together, the clients' leg would lead on the wire, and so lag when both are read alike.
    """
    chance, timed = random.Random(seed), []
    for conversation in map(_conversation, range(flows)):
        start, ages = chance.random(), sorted(chance.uniform(0, LIFETIME) for _ in conversation)
        timed += [((start + age) % 1, frame) for age, frame in zip(ages, conversation, strict=True)]
    return [frame for _, frame in sorted(timed)]


def _leg_of(frame: bytes, legs: int) -> int:
    return (frame[26:30] > frame[30:34]) % legs


def _backwards(frame: bytes) -> bytes:
    return frame[:26] + frame[30:34] + frame[26:30] + frame[36:38] + frame[34:36] + frame[38:]


@dataclass(frozen=True)
class Legs:
    """The same looped traffic on one input, or with each direction on its own. No rule, and no stamps."""

    inputs: int
    flows: int
    short: bool = False  # TCP connections of 20 frames, in place of the main table's endless ones.
    lag: int = 0  # By how many of its own frames the second leg is late.

    @property
    def label(self) -> str:
        return "two inputs" if self.inputs > 1 else "one input"

    def _write(self, seed: int, leg: int, path: Path) -> None:
        if self.short:
            traffic = _in_steady_state(self.flows, seed)
        else:
            traffic = captures.frames(self.flows, [], 64, "plain", False, seed)
            if self.flows >= captures.FEWEST_FRAMES:  # Each flow has only one frame.
                traffic = frames.interleave(([frame, _backwards(frame)] for frame in traffic), seed)
        own = deque(frame for frame in traffic if _leg_of(frame, self.inputs) == leg)
        own.rotate(leg * self.lag)
        pcap.write(path, list(own))

    def measure(self, testbed: Testbed) -> Reading:
        ports = []
        for leg in range(self.inputs):
            path = testbed.cached_file(
                f"{hash(self):x}-{leg}.pcap", partial(self._write, testbed.settings.seed, leg)
            )
            ports.append(f"net_pcap{leg},rx_pcap={path},infinite_rx=1")
        buffers = SPARE_BUFFERS + self.flows * (4 + 2 * EXCHANGES if self.short else 2)
        options = [*(f"--input={leg}" for leg in range(self.inputs)), f"--output={self.inputs}", *SENSORS]
        daemon = testbed.daemon(*options, f"--buffers={buffers}", ports=[*ports, SINK])
        time.sleep(4 * WARM_UP)
        before = daemon.stats()
        testbed.run_measured_interval(daemon.process)
        after = daemon.stats()
        check_drops(before, after, ())
        received = after["received"] - before["received"]
        gave_up = after["order"]["gave_up"] - before["order"]["gave_up"]
        require(gave_up < received / 1000, f"{gave_up} of {received} frames never found their turn")
        return {RATE: received / (after["uptime"] - before["uptime"]) / 1e6}


def _generate(testbed: Testbed, interface: str, *options: Word) -> Process:
    testbed.placement = f"0@{CONTROL_CPU}"
    flags = [*testbed.eal(), "--no-huge", "-m", "128"]
    return testbed.start(program("headgate-gen"), *flags, "--", "-o", interface, "--linger=1us", *options)


def _tcpdump(testbed: Testbed, interface: str, ring_kb: int, capture: Path) -> Process:
    options = ["-Z", "root", "-B", str(ring_kb), "-i", interface, "-w", str(capture)]
    reader = testbed.start("taskset", "-c", FORWARDING_CPU, "tcpdump", *options)
    reader.wait_for_output("listening on")
    return reader


@dataclass(frozen=True)
class Capturing:
    """A program on one CPU writes to a file what a generator on the other can push through a veth."""

    label: str
    size: int

    def measure(self, testbed: Testbed) -> Reading:
        cable, capture = testbed.network.cable("mirror", 1500), testbed.path("capture.pcap")
        daemon: Primary | None = None
        if self.label == "tcpdump":
            reader = _tcpdump(testbed, cable.far, 32768, capture)
        else:
            testbed.placement = f"(0-1)@{FORWARDING_CPU}"
            daemon = testbed.daemon("-i", cable.far, "-s", f"pcap:{capture}", ports=[])
        seconds = testbed.settings.seconds
        flood = f"--size={self.size}", f"--duration={1000 * seconds:.0f}ms"
        sent = testbed.sent(_generate(testbed, cable.near, *flood))
        if daemon:
            written = delivered(daemon.rest())
        else:
            # It gets its last frames only when their block has been open for a second.
            time.sleep(1.1)
            written = int(re.findall(r"(\d+) packets captured", reader.stop())[0])
        return {RATE: written / seconds / 1e6, "written": 100 * written / sent}


def _resume_and_watch(reader: Process, path: Path) -> tuple[int, float]:
    """How many bytes the file then grows by, and in how many seconds. This watches from the other CPU."""
    os.sched_setaffinity(0, {CONTROL_CPU})
    size = before = path.stat().st_size
    start = grew = time.monotonic()
    reader.signal(signal.SIGCONT)
    while (now := time.monotonic()) < grew + WARM_UP:
        if (new_size := path.stat().st_size) > size:
            size, grew = new_size, now
    os.sched_setaffinity(0, CPUS)
    require(size > before, "nothing reached the file")
    return size - before, grew - start


@dataclass(frozen=True)
class Draining:
    """As Capturing, but the frames already wait in a ring of 128 MB, so the reader's one CPU is the limit."""

    label: str
    size: int

    def measure(self, testbed: Testbed) -> Reading:
        cable, capture = testbed.network.cable("mirror", 1500), testbed.path("capture.pcap")
        if self.label == "tcpdump":
            reader = _tcpdump(testbed, cable.far, RING_FRAMES * SLOT_KB, capture)
        else:
            testbed.placement = f"(0-1)@{FORWARDING_CPU}"
            ports = [af_packet(cable.far, RING_FRAMES)]
            reader = testbed.daemon("-i", 0, "-s", f"pcap:{capture}", ports=ports).process
        sent, rates = RING_FRAMES * 9 // 10, []
        for _ in range(BACKLOGS):
            reader.signal(signal.SIGSTOP)
            _generate(testbed, cable.near, f"--size={self.size}", f"--count={sent}").succeed()
            size, seconds = _resume_and_watch(reader, capture)
            written = size / (RECORD_HEADER + self.size - captures.FCS)
            require(written > 0.9 * sent, f"only {written:.0f} of {sent} frames reached the file")
            rates.append(written / seconds / 1e6)
        return {RATE: max(rates)}


def _forward_backlog(daemon: Primary, fill: Callable[[], object]) -> Reading:
    rates = []
    for _ in range(BACKLOGS):
        before = daemon.stats()
        daemon.process.signal(signal.SIGSTOP)
        fill()
        daemon.process.signal(signal.SIGCONT)
        time.sleep(WARM_UP)
        after = daemon.rest(before["received"] + BACKLOG)
        check_drops(before, after, ())
        pairs = zip(before["lcores"], after["lcores"], strict=True)
        rates.append(BACKLOG / max(new["busy_seconds"] - old["busy_seconds"] for old, new in pairs) / 1e6)
    return {RATE: max(rates)}


@dataclass(frozen=True)
class Backlog:
    """Frames that wait in an interface's rings, over the time that the busiest lcore takes to forward them.

    Two CPUs cannot run a sender and two lcores at once, so the daemon is stopped while the rings fill.
    """

    lcores: int

    @property
    def label(self) -> str:
        return f"{self.lcores} lcores"

    def measure(self, testbed: Testbed) -> Reading:
        cable = testbed.network.cable("mirror", 1500)
        testbed.placement = ",".join(
            [f"0@{CONTROL_CPU}", f"1@{FORWARDING_CPU}", f"2@{CONTROL_CPU}"][: 1 + self.lcores]
        )
        ports = [f"{af_packet(cable.far, BACKLOG * 5 // 4)},qpairs={self.lcores}", SINK]
        daemon = testbed.daemon(
            "-i", 0, "-o", 1, *SENSORS, "--mode=parallel", ports=ports, lcores=self.lcores
        )
        return _forward_backlog(
            daemon, lambda: _generate(testbed, cable.near, f"--count={BACKLOG}").succeed()
        )


@dataclass(frozen=True)
class Merging:
    """As Backlog, for one lcore and connections of 20 frames. With two interfaces, each has one direction."""

    inputs: int

    @property
    def label(self) -> str:
        return "two interfaces" if self.inputs > 1 else "one interface"

    def measure(self, testbed: Testbed) -> Reading:
        cables = [testbed.network.cable(f"leg{leg}", 1500) for leg in range(self.inputs)]
        ports = [af_packet(cable.far, BACKLOG * 5 // 4 // self.inputs) for cable in cables]
        options = [*(f"--input={leg}" for leg in range(self.inputs)), f"--output={self.inputs}", *SENSORS]
        daemon = testbed.daemon(*options, ports=[*ports, SINK])
        loop = _in_steady_state(1000, testbed.settings.seed)

        def fill() -> None:
            with ExitStack() as stack:
                links = [stack.enter_context(testbed.network.socket(cable.near)) for cable in cables]
                for frame in islice(cycle(loop), BACKLOG):
                    links[_leg_of(frame, self.inputs)].send(frame)

        return _forward_backlog(daemon, fill)


def inputs() -> Iterator[Row]:
    for name, what, legs in (
        ("1k", "1,000 flows", Legs(2, 1000)),
        ("100k", "100,000 flows", Legs(2, 100_000)),
        ("short", "connections of 20 frames", Legs(2, 1000, short=True)),
        ("lag", "those with a leg that lags", Legs(2, 1000, short=True, lag=500)),
    ):
        title = f"Two ordered inputs against one, {what}"
        yield versus(f"order-{name}", title, legs, replace(legs, inputs=1), 0.8, same_share=False)
    title = "Two kernel interfaces, merged by time, against one"
    yield versus("order-interfaces", title, Merging(2), Merging(1), 0.8, same_share=False)
    for size in (64, 1500):
        ours, peer = Capturing("headgate", size), Capturing("tcpdump", size)
        shares = Figure(ours, "written", "%"), Figure(peer, "written", "%")
        yield Row(
            f"interface-{size}", f"How much of a flood on a veth reaches a file, {size} bytes", *shares, 1
        )
        yield versus(
            f"interface-{size}-rate", "The rate, which the sender limits", ours, peer, same_share=False
        )
    for size in (64, 1500):
        title = f"A veth's backlog into a file, {size} bytes"
        readers = Draining("headgate", size), Draining("tcpdump", size)
        yield versus(f"interface-backlog-{size}", title, *readers, 1, same_share=False)
    yield versus(
        "interface-lcores", "A veth on two lcores against one", Backlog(2), Backlog(1), same_share=False
    )
