"""Feeds: what stock tcpdump reads from one and from its alternatives, and how quickly a reader is served."""

import ctypes
import os
import re
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

from lab import Primary, Process, af_packet, frames, program, sensor
from lab.libpcap import Capture

from .daemon import Daemon, check_drops
from .delivery import Delivery
from .failover import TIMEOUT, time_failover
from .handoff import OVERLOAD
from .rows import RATE, Figure, Reading, Row, versus
from .rules import Rules
from .sources import Looped
from .testbed import CONTROL_CPU, FORWARDING_CPU, WARM_UP, Testbed, require

PIDFD_GETFD = 438  # the number of that system call
SOL_PACKET, PACKET_FANOUT = 263, 18
LONE_FRAMES, SILENCE = 200, 0.005


def _start_tcpdump(testbed: Testbed, device: str, wrapper: Sequence[str] = ()) -> Process:
    """It copies every byte, into a file that discards them."""
    options = ["-Z", "root", "-B", "16384", "-i", device, "-w", "/dev/null"]
    tcpdump = testbed.start(*wrapper, "taskset", "-c", CONTROL_CPU, "tcpdump", *options, name="tcpdump")
    tcpdump.wait_for_output("listening on")
    return tcpdump


def _start_feed_reader(testbed: Testbed, daemon: Primary, feed: str) -> Process:
    return _start_tcpdump(testbed, f"feed:{feed}", daemon.ctl_command("run", feed, "--"))


def _captured(tcpdump: Process) -> int:
    """Its own count, which it prints on SIGUSR1."""

    def counts() -> list[str]:
        return re.findall(r"(\d+) packets? captured", tcpdump.output())

    earlier = len(counts())
    tcpdump.signal(signal.SIGUSR1)
    return int(tcpdump.wait_for(lambda: counts()[earlier:], "its count")[0])


def _read_rate(testbed: Testbed, source: Process, tcpdumps: Sequence[Process]) -> float:
    time.sleep(WARM_UP)
    start, before = time.monotonic(), [_captured(tcpdump) for tcpdump in tcpdumps]
    testbed.run_measured_interval(source)
    counts = [_captured(tcpdump) - count for tcpdump, count in zip(tcpdumps, before, strict=True)]
    require(all(counts), f"the readers got {counts}")
    return sum(counts) / (time.monotonic() - start) / 1e6


@dataclass(frozen=True)
class Read:
    """One tcpdump on a feed or a tap. RATE is what it captured."""

    kind: str
    size: int

    @property
    def label(self) -> str:
        return f"tcpdump on a {self.kind}"

    def measure(self, testbed: Testbed) -> Reading:
        daemon = Daemon(Looped(1000, size=self.size), Rules(0), groups=((f"{self.kind}:b",),)).warm(testbed)
        tcpdump = (
            _start_tcpdump(testbed, "b") if self.kind == "tap" else _start_feed_reader(testbed, daemon, "b")
        )
        before = daemon.stats()
        rate = _read_rate(testbed, daemon.process, [tcpdump])
        check_drops(before, daemon.stats(), OVERLOAD)
        return {RATE: rate}


def _join_fanout_group(tcpdump: Process) -> None:
    """tcpdump has no option for this, so its socket is borrowed. The group hashes by flow."""
    links = Path(f"/proc/{tcpdump.pid}/fd").iterdir()
    number = next(int(link.name) for link in links if link.readlink().name.startswith("socket:"))
    with open(os.pidfd_open(tcpdump.pid), "rb") as process:
        borrowed = ctypes.CDLL(None).syscall(PIDFD_GETFD, process.fileno(), number, 0)
    require(borrowed >= 0, "the kernel does not lend tcpdump's socket")
    with socket.socket(fileno=borrowed) as capture:
        capture.setsockopt(SOL_PACKET, PACKET_FANOUT, 1)


@dataclass(frozen=True)
class Fanout:
    """Two tcpdumps in one AF_PACKET fanout group. The kernel receives on the CPU that sends into the veth."""

    size: int
    label = "AF_PACKET fanout"

    def measure(self, testbed: Testbed) -> Reading:
        cable = testbed.network.cable("wire")
        tcpdumps = [_start_tcpdump(testbed, cable.far) for _ in range(2)]
        for tcpdump in tcpdumps:
            _join_fanout_group(tcpdump)
        testbed.placement = f"0@{FORWARDING_CPU}"
        flags = [*testbed.eal(ports=[af_packet(cable.near)]), "--no-huge", "-m", "128"]
        generator = testbed.start(program("headgate-gen"), *flags, "--", f"--size={self.size}")
        generator.wait_for(lambda: _captured(tcpdumps[0]), "traffic")
        return {RATE: _read_rate(testbed, generator, tcpdumps)}


def _cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


@dataclass(frozen=True)
class IdleReader:
    """tcpdump's CPU use without traffic: on its feed, and while it waits for a primary that has gone."""

    label = "idle reader"

    def measure(self, testbed: Testbed) -> Reading:
        daemon = testbed.daemon("--input=0", "--sensor=feed:b", ports=[testbed.memif()])
        tcpdump, reading = _start_feed_reader(testbed, daemon, "b"), {}
        for state in ("attached", "waiting"):
            start, before = time.monotonic(), _cpu_seconds(tcpdump.pid)
            testbed.run_measured_interval(tcpdump)
            reading[state] = 100 * (_cpu_seconds(tcpdump.pid) - before) / (time.monotonic() - start)
            daemon.process.kill()
        return reading


@dataclass(frozen=True)
class LoneFrame:
    """From sending a frame into a veth, after a silence, until a sleeping pcap_next_ex returns it."""

    idle: str
    label = "lone frame"

    def measure(self, testbed: Testbed) -> Reading:
        cable, frame, delays = testbed.network.cable("wire"), frames.udp("10.0.0.1", "10.0.0.2", 1, 2), []
        options = ["--input=0", "--sensor=feed:b", f"--idle={self.idle}"]
        daemon = testbed.daemon(*options, ports=[af_packet(cable.far)])
        with (
            Capture(daemon.control, "b", timeout=1000) as capture,
            testbed.network.socket(cable.near) as link,
        ):
            for _ in range(LONE_FRAMES):
                time.sleep(SILENCE)
                start = time.monotonic()
                link.send(frame)
                require(capture.next(), "a frame did not arrive")
                delays.append(1000 * (time.monotonic() - start))
        return {"median": median(delays), "p99": quantiles(delays, n=100)[-1]}


@dataclass(frozen=True)
class Restart:
    """The primary is killed and started again under traffic. A frame's stamp tells which one it came from."""

    label = "restart"

    def measure(self, testbed: Testbed) -> Reading:
        daemon = Daemon(Looped(1000), Rules(0), groups=(("feed:b,size=1M",),)).start(testbed)
        with Capture(daemon.control, "b", timeout=10) as capture:
            daemon.process.kill()
            while capture.next():
                continue
            start = time.time()
            testbed.start(*daemon.command)
            while not (packet := capture.next()):
                require(time.time() < start + TIMEOUT, f"no frame in {TIMEOUT} s")
            end = time.time()
        forwarding_since = packet.seconds + packet.fraction / 1e6
        return {"launch": 1000 * (end - start), "forwarding": 1000 * (end - forwarding_since)}


@dataclass(frozen=True)
class KilledReader:
    """All connections go to the first of two feeds. Then its reader is killed."""

    label = "killed reader"

    def measure(self, testbed: Testbed) -> Reading:
        daemon = testbed.daemon("--input=0", "--sensor=feed:b,count=2", ports=[testbed.memif()])
        victim, _ = (_start_feed_reader(testbed, daemon, feed) for feed in ("b0", "b1"))
        daemon.wait_for_state("up")
        daemon.ctl("drain", "b1")
        testbed.placement = f"0@{CONTROL_CPU}"
        testbed.generator("--flows=10", "--rate=5kpps")
        daemon.wait_for(lambda now: sensor(now, "b0")["delivered"] > 1000, "traffic")
        daemon.ctl("resume", "b1")
        return {
            "gap": time_failover(victim, signal.SIGKILL, lambda: sensor(daemon.stats(), "b1")["delivered"])
        }


def feeds() -> Iterator[Row]:
    small, large = Read("feed", 64), Read("feed", 1518)
    unread = Figure(Delivery("tap", 64), "delivered")
    yield Row("feed-64", "tcpdump, against a tap that nothing reads", Figure(small), unread, 15)
    yield Row("feed-1518", "tcpdump", Figure(large, RATE, "Gbit/s", 1518 * 8 / 1000), target=40)
    for ours in (small, large):
        for name, peer in (("tap", Read("tap", ours.size)), ("fanout", Fanout(ours.size))):
            yield versus(f"feed-{name}-{ours.size}", f"{ours.size} bytes", ours, peer, same_share=False)
    for state, title in (("attached", "tcpdump without traffic"), ("waiting", "tcpdump without a primary")):
        yield Row(
            f"feed-idle-{state}", title, Figure(IdleReader(), state, "% of a CPU"), target=1, at_most=True
        )
    for idle in ("spin", "sleep"):
        for key in ("median", "p99"):
            delay = Figure(LoneFrame(idle), key, "ms")
            yield Row(
                f"feed-lone-{idle}-{key}", f"a lone frame, --idle {idle}", delay, target=1, at_most=True
            )
    for key, title in (("launch", "the primary's launch"), ("forwarding", "its first frame")):
        delay = Figure(Restart(), key, "ms")
        yield Row(f"feed-restart-{key}", f"reads again, from {title}", delay, target=200, at_most=True)
    gap = Figure(KilledReader(), "gap", "ms")
    yield Row("feed-failover", "a killed reader's share moves", gap, target=250, at_most=True)
