"""With each direction on its own input, sensors get a connection's frames in the order of the wire."""

import signal
import struct
import time
from contextlib import ExitStack
from functools import partial

import pytest

from lab import Suricata, drops, frames, pcap, program

CONNECTIONS = 1000
WINDOW = 40
RULE = (
    'alert http any any -> any any (msg:"secret"; flow:established,to_client; '
    'file.data; content:"secret"; sid:1;)'
)
BACKGROUND_RULE = "drop proto tcp port 9001\n"
REQUEST = b"GET / HTTP/1.1\r\nHost: example.org\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecret"


class Tap:
    """Two legs: kernel interfaces, which have time stamps, or DPDK's tap driver, which has none."""

    def __init__(self, lab, kind):
        self.lab = lab
        self.stamped = kind == "kernel"
        if self.stamped:
            cables = [lab.network.cable(name) for name in ("there", "back")]
            self.legs, self.ports = [cable.near for cable in cables], []
            self.options = [f"--input={cable.far}" for cable in cables]
        else:
            self.legs = ["there", "back"]
            self.ports = [f"net_tap{number},iface={leg}" for number, leg in enumerate(self.legs)]
            self.options = ["--input=0", "--input=1"]

    def daemon(self, *options, lcores=1):
        daemon = self.lab.daemon(*self.options, *options, ports=self.ports, lcores=lcores)
        if not self.stamped:
            self.lab.network.ip(*(f"link set {leg} txqueuelen 16384" for leg in self.legs))
        return daemon

    def send(self, traffic, gap_microseconds=0):
        """Clients are on the first leg, and servers on the second."""
        with ExitStack() as stack:
            links = [stack.enter_context(self.lab.network.socket(leg)) for leg in self.legs]
            for link, frame in [(links[frames.endpoints(frame).sport < 1024], frame) for frame in traffic]:
                link.send(frame)
                due = time.perf_counter_ns() + 1000 * gap_microseconds
                while time.perf_counter_ns() < due:
                    pass

    def load(self):
        """Fill both legs with other connections, which all have ports that BACKGROUND_RULE drops."""
        other = [frames.conversation(*frames.hosts(10**6 + n), 9000, 9001) for n in range(500)]
        # DPDK's tap driver is slow, and in a long backlog these frames would take all the room for waiting.
        rate = "15kpps" if self.stamped else "4kpps"
        for side, leg in enumerate(self.legs):
            half = [
                frame for frame in frames.interleave(other) if frames.endpoints(frame).sport == 9000 + side
            ]
            capture = pcap.write(self.lab.path("load.pcap"), half)
            flags = [*self.lab.eal(), "--no-huge", "-m", "128"]
            options = ["-o", leg, "--replay", capture, "--loops=1000000", "--rate", rate]
            self.lab.start(program("headgate-gen"), *flags, "--", *options)


def connections(first, count):
    return [
        frames.conversation(*frames.hosts(number), 20000 + number, 80, REQUEST, RESPONSE)
        for number in range(first, first + count)
    ]


def has_read(ledger, count):
    sensors = ledger["sensors"]
    return sum(entry["delivered"] for entry in sensors) >= count and not any(e.get("queued") for e in sensors)


SETUPS = {"default": ([], 1), "pipeline": (["--mode=pipeline"], 4), "parallel": (["--mode=parallel"], 3)}
QUICK = [("kernel", "default", "direct"), ("dpdk", "default", "direct"), ("dpdk", "parallel", "agent")]


@pytest.mark.needs("suricata")
@pytest.mark.parametrize(
    ("kind", "setup", "path"),
    [
        pytest.param(kind, setup, path, marks=[] if (kind, setup, path) in QUICK else [pytest.mark.slow])
        for kind in ("kernel", "dpdk")
        for setup in SETUPS
        for path in ("direct", "agent")
    ],
)
def test_every_connection_is_in_order_and_raises_its_alert(lab, request, kind, setup, path):
    count = CONNECTIONS if request.config.getoption("--slow") else 2 * WINDOW
    tap, capture = Tap(lab, kind), lab.path("sensor.pcap")
    mode, lcores = SETUPS[setup]
    options = [*mode, "--rules", lab.write("drop.rules", BACKGROUND_RULE)]
    sensors = ["-s", "suricata:ids,threads=2", "-s", f"pcap:{capture}"]
    if path == "agent":
        uplink = lab.network.cable("uplink", 1500)
        last = lab.agent("-i", uplink.far, *sensors, *mode, ports=[], lcores=lcores)
        suricata = Suricata(last, "ids", lab.write("secret.rules", RULE))
        daemon = tap.daemon(*options, "-o", uplink.near, "-s", f"agent:{uplink.mac}", lcores=lcores)
    else:
        last = daemon = tap.daemon(*options, *sensors, lcores=lcores)
        suricata = Suricata(last, "ids", lab.write("secret.rules", RULE))
    daemon.wait_for_state("up")

    sent = []
    for loaded in (False, True):
        if loaded:
            tap.load()
            daemon.wait_for(lambda ledger: ledger["dropped"]["rule"] > 1000, "the background load")
        for gap in (0, 20, 100):
            for _ in range(count // WINDOW):
                window = [frame for each in connections(len(sent) // 10, WINDOW) for frame in each]
                tap.send(window, gap)
                sent += window
                last.wait_for(partial(has_read, count=2 * len(sent)), "the sensors to read")

    assert set(drops(daemon.stats())) == {"rule"}
    assert sorted(alert.dport for alert in suricata.finish().elements()) == list(
        range(20000, 20000 + 6 * count)
    )
    last.stop()
    assert frames.by_connection(pcap.read(capture)) == frames.by_connection(sent)


def lookups(count):
    traffic = []
    for number in range(count):
        client, server = frames.hosts(number)
        for ends, flags in (((client, server, 5000, 53), 0x0100), ((server, client, 53, 5000), 0x8180)):
            traffic.append(
                frames.udp(*ends, struct.pack("!6H", number, flags, 1, 0, 0, 0) + b"\1a\0\0\1\0\1")
            )
    return traffic


@pytest.mark.parametrize("kind", ["kernel", "dpdk"])
def test_a_backlog_on_both_legs_is_put_in_order(lab, kind, mode):
    tap, capture = Tap(lab, kind), lab.path("sensor.pcap")
    daemon = tap.daemon("-s", f"pcap:{capture}", "--mode", mode, lcores=4)
    traffic = frames.interleave(connections(0, 50)) + lookups(200)
    daemon.process.signal(signal.SIGSTOP)
    tap.send(traffic)
    daemon.process.signal(signal.SIGCONT)
    ledger = daemon.rest(len(traffic))
    assert drops(ledger) == {}
    assert ledger["order"]["gave_up"] == 0
    assert (ledger["order"]["waited"] == 0) == tap.stamped
    daemon.stop()
    assert frames.by_connection(pcap.read(capture)) == frames.by_connection(traffic)


def under_a_label(frame):
    return frames.ethernet(0x8847, bytes.fromhex("00064140") + frame[14:])


def in_vxlan(frame):
    return frames.vxlan(frame, "10.99.0.1", "10.99.0.2")


@pytest.mark.parametrize(
    ("wrap", "options"),
    [
        (under_a_label, []),
        (in_vxlan, []),
        (in_vxlan, ["--mode=parallel"]),
        (under_a_label, ["--rx-lcores=2"]),
    ],
)
def test_order_holds_when_only_one_leg_has_a_wrapper(lab, wrap, options):
    tap, capture = Tap(lab, "kernel"), lab.path("sensor.pcap")
    daemon = tap.daemon("-s", f"pcap:{capture}", *options, lcores=6)
    bare, gave_up = {}, 0
    # A busy machine can keep one of two RX lcores waiting for longer than a frame waits for its turn.
    for attempt in range(20):
        traffic = frames.interleave(connections(30 * attempt, 30))
        with ExitStack() as stack:
            there, back = (stack.enter_context(lab.network.socket(leg)) for leg in tap.legs)
            for frame in traffic:
                link, sent = (back, wrap(frame)) if frames.endpoints(frame).sport == 80 else (there, frame)
                bare[sent] = frame
                link.send(sent)
        before, gave_up = gave_up, daemon.rest(len(traffic) * (attempt + 1))["order"]["gave_up"]
        if gave_up == before:
            break
    daemon.stop()
    assert gave_up == before
    last = [bare[frame] for frame in pcap.read(capture)[-len(traffic) :]]
    assert frames.by_connection(last) == frames.by_connection(traffic)


def test_kernel_interfaces_are_merged_by_time_whatever_the_protocol(lab):
    tap, capture = Tap(lab, "kernel"), lab.path("sensor.pcap")
    daemon = tap.daemon("-s", f"pcap:{capture}")
    client, server = frames.hosts(0)
    ends = [(client, server, 4000, 123), (server, client, 123, 4000)]
    traffic = [frames.udp(*ends[number % 3 == 0], number.to_bytes(2)) for number in range(400)] + lookups(200)
    tap.send(traffic)
    daemon.rest(len(traffic))
    daemon.stop()
    assert pcap.read(capture) == traffic


@pytest.mark.parametrize("kind", ["kernel", "dpdk"])
def test_a_silent_leg_stalls_nothing_and_a_stop_loses_nothing(lab, kind):
    tap, capture = Tap(lab, kind), lab.path("sensor.pcap")
    daemon = tap.daemon("-s", f"pcap:{capture}")
    one_way = [frame for each in connections(0, 100) for frame in each if frames.endpoints(frame).sport == 80]
    tap.send(one_way[:200])
    assert daemon.rest(200)["order"]["gave_up"] > 0
    tap.send(one_way[200:])
    daemon.wait_for(lambda ledger: ledger["received"] == len(one_way), "the last frames")
    daemon.stop()
    assert frames.by_connection(pcap.read(capture)) == frames.by_connection(one_way)
