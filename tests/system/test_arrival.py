"""Sensors get the time at which a frame arrived, however late they read it, and its original length."""

import os
import re
import signal
import time
from datetime import UTC, datetime

import pytest

from lab import Ipfixprobe, frames, pcap
from wiring import SMALL

PRECISION = 0.001


@pytest.fixture
def pause(request):
    """For how many seconds a reader is stopped."""
    return 5 if request.config.getoption("--slow") else 0.2


def send_timed(lab, interface, traffic):
    """Returns, for each frame, the times before and after it was sent."""
    spans = []
    with lab.network.socket(interface) as link:
        for frame in traffic:
            before = time.time()
            link.send(frame)
            spans.append((before, time.time()))
            time.sleep(0.003)
    return spans


def assert_within(times, spans):
    assert len(times) == len(spans)
    for stamp, (before, after) in zip(times, spans, strict=True):
        assert before - PRECISION < stamp < after + PRECISION


def test_each_groups_file_has_the_arrival_time_and_the_original_length(lab, pause):
    mirror = lab.network.cable("mirror")
    cut, whole = lab.path("cut.pcap"), lab.path("whole.pcap")
    groups = f"groups:\n  a: {{sensors: ['pcap:{cut}'], snaplen: 100}}\n  b: {{sensors: ['pcap:{whole}']}}\n"
    daemon = lab.daemon("-i", mirror.far, "-c", lab.write("groups.yaml", groups), SMALL, ports=[])
    traffic = [frames.udp(*frames.hosts(0), 1, 2, bytes(size)) for size in (20, 58, 59, 1400, 8000)]
    daemon.process.signal(signal.SIGSTOP)
    spans = send_timed(lab, mirror.near, traffic)
    time.sleep(pause)
    daemon.process.signal(signal.SIGCONT)
    daemon.rest(len(traffic))
    daemon.stop()
    for capture, snap_length in ((cut, 100), (whole, 9216)):
        records = pcap.records(capture)
        assert [(each.frame, each.original_length) for each in records] == [
            (frame[:snap_length], len(frame)) for frame in traffic
        ]
        assert_within([record.time for record in records], spans)


def test_a_frame_that_came_in_pieces_has_the_time_of_its_first(lab, pause):
    mirror, uplink = lab.network.cable("mirror"), lab.network.cable("uplink", 1500)
    capture = lab.path("sensor.pcap")
    agent = lab.agent("-i", uplink.far, "-s", f"pcap:{capture}", SMALL, ports=[])
    target = f"agent:{uplink.mac},health=off"
    daemon = lab.daemon("-i", mirror.far, "-o", uplink.near, "-s", target, SMALL, ports=[])
    agent.process.signal(signal.SIGSTOP)
    before = time.time()
    lab.send(mirror.near, [frames.udp(*frames.hosts(0), 1, 2, bytes(size)) for size in (100, 8000)], daemon)
    span = (before, time.time())
    time.sleep(pause)
    agent.process.signal(signal.SIGCONT)
    agent.rest(2)
    agent.stop()
    assert_within([record.time for record in pcap.records(capture)], [span] * 2)


@pytest.mark.needs("ipfixprobe")
def test_ipfixprobe_that_was_stopped_exports_the_times_of_arrival(lab, pause):
    lab.environment["TZ"] = "UTC"
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", mirror.far, "-s", "ring:r", SMALL, ports=[])
    probe = Ipfixprobe(daemon, "r")
    daemon.wait_for_state("up")
    probe.process.signal(signal.SIGSTOP)
    os.waitpid(probe.process.pid, os.WUNTRACED)
    spans = send_timed(lab, mirror.near, 2 * [frames.udp(*frames.hosts(0), 4000, 5000)])
    daemon.rest(2, read=False)
    time.sleep(pause)
    probe.process.signal(signal.SIGCONT)
    daemon.rest(2)
    probe.finish()
    texts = re.findall(r"\d{4}-\d\d-\d\dT[\d:]+\.\d{6}", probe.records.read_text())
    assert_within([datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() for text in texts], spans)
