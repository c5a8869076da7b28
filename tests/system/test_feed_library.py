"""What libheadgate-pcap.so promises to a program that makes libpcap's calls."""

import ctypes
import select
import subprocess
import threading
import time

import pytest

from lab import LabError, af_packet, drops, frames, pcap, program, wait_until
from lab.libpcap import BREAK, Capture, Header
from lab.process import PATIENCE
from wiring import SMALL, datagrams

HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(Header), ctypes.c_void_p)
NANOSECONDS = 1


def start(lab, *options, sensor="feed:f"):
    return lab.daemon("-i", 0, "-s", sensor, SMALL, *options, ports=[lab.memif()])


def write(lab, traffic):
    return pcap.write(lab.path("traffic.pcap"), traffic)


def is_readable(descriptor, seconds=0):
    return bool(select.select([descriptor], [], [], seconds)[0])


def test_it_links_no_dpdk_and_exports_only_what_libpcap_does():
    library = program("libheadgate-pcap.so")
    assert "librte" not in subprocess.check_output(["ldd", library], text=True)
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split()
    assert "pcap_create" in exported
    assert all(name.startswith("pcap_") for name in exported)


def test_filter_snap_length_and_precision(lab):
    daemon = start(lab, "--snaplen=200")
    wanted, other = (frames.udp("10.0.0.1", "10.0.0.2", 1000, port, bytes(range(250))) for port in (7, 9))
    with Capture(daemon.control, "f", snaplen=100, timeout=1, tstamp_precision=NANOSECONDS) as capture:
        capture.set_filter("udp port 7 and len > 200")
        with pytest.raises(LabError, match="syntax error"):
            capture.set_filter("udp port")
        assert (capture.call("snapshot"), capture.call("get_tstamp_precision")) == (100, NANOSECONDS)
        before = time.time_ns()
        lab.generate(daemon, "--replay", write(lab, [other, wanted, other, wanted]), read=False)
        after = time.time_ns()
        for _ in range(2):
            packet = wait_until(capture.next, "a packet")
            assert (packet.length, packet.frame) == (len(wanted), wanted[:100])
            assert before <= packet.seconds * 10**9 + packet.fraction <= after
        assert capture.next() is None
        assert capture.stats() == (2, 0)


def test_a_timeout_passes_before_a_read_gives_up(lab):
    with Capture(start(lab).control, "f", timeout=100) as capture:
        before = time.monotonic()
        assert capture.next() is None
        assert time.monotonic() - before >= 0.1


def test_the_descriptor_is_readable_exactly_while_frames_wait(lab):
    mirror, traffic = lab.network.cable("mirror"), datagrams(5)
    daemon = lab.daemon("-i", 0, "-s", "feed:f", SMALL, ports=[af_packet(mirror.far)])
    with Capture(daemon.control, "f") as capture:
        descriptor = capture.call("get_selectable_fd")
        capture.check("setnonblock", 1, capture.errors)
        assert capture.next() is None
        for _ in range(3):
            assert not is_readable(descriptor)
            lab.send(mirror.near, traffic, daemon, read=False)
            for frame in traffic:
                assert is_readable(descriptor, PATIENCE)
                assert capture.next().frame == frame
            # A wake-up for frames that were read without one may still be on its way.
            daemon.rest()
            assert capture.next() is None


def test_dispatch_and_loop_keep_to_their_count(lab):
    daemon, traffic, got = start(lab), datagrams(10), []
    handler = HANDLER(lambda _, header, frame: got.append(ctypes.string_at(frame, header.contents.captured)))
    lab.generate(daemon, "--replay", write(lab, traffic), read=False)
    with Capture(daemon.control, "f") as capture:
        assert capture.call("loop", 4, handler, None) == 0
        assert capture.call("dispatch", 1, handler, None) == 1
        assert got == traffic[:5]
        assert capture.call("loop", 5, handler, None) == 0
        assert got == traffic


@pytest.mark.parametrize("with_primary", [True, False])
def test_breakloop_ends_a_loop_that_sleeps(lab, with_primary):
    with Capture(start(lab).control if with_primary else lab.path("absent.sock"), "f") as capture:
        results = []
        loop = threading.Thread(
            target=lambda: results.append(capture.call("loop", -1, HANDLER(print), None)), daemon=True
        )
        loop.start()
        with open(f"/proc/self/task/{loop.native_id}/wchan") as waits_in:
            wait_until(lambda: waits_in.seek(0) or "poll" in waits_in.read(), "it to sleep")
        capture.call("breakloop")
        loop.join(PATIENCE)
        assert results == [BREAK]


def test_a_slow_reader_is_shed_for_and_told_so(lab):
    daemon = start(lab, sensor="feed:f,size=1M")
    with Capture(daemon.control, "f", timeout=1) as capture:
        ledger = lab.generate(daemon, "--count=20000", "--flows=10", read=False)
        lost = sum(drops(ledger).values())
        assert drops(ledger)["default.shed"] > 5000
        wait_until(lambda: capture.stats().dropped == lost, "pcap_stats to show the loss")
        assert len(list(iter(capture.next, None))) == 20000 - lost
        assert capture.stats() == (20000, lost)
    with Capture(daemon.control, "f") as capture:
        assert capture.stats() == (0, 0)


def test_a_second_reader_and_an_unknown_feed_are_refused(lab):
    daemon = start(lab, sensor="feed:zeek,count=2")
    with Capture(daemon.control, "zeek0"), pytest.raises(LabError, match="feed:zeek0: it has a reader"):
        Capture(daemon.control, "zeek0")
    with pytest.raises(LabError, match="feed:zek1: there is no such feed; did you mean feed:zeek1"):
        Capture(daemon.control, "zek1")
    Capture(daemon.control, "zeek0").close()
