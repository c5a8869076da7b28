"""Feeds whose reader or primary dies, stops, misbehaves or is of another version."""

import mmap
import os
import random
import re
import resource
import signal
import socket
import struct
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from lab import LabError, af_packet, check_balance, drops, frames, sensor, wait_until
from lab.feeds import FeedTcpdump
from lab.libpcap import Capture
from lab.process import PATIENCE
from wiring import SMALL, Reloadable, await_sensor, datagrams

pytestmark = pytest.mark.needs("tcpdump")

# Version 1 of the layout, written out from docs/feed-layout.md so that a change to it fails here.
MESSAGE, RECORD = struct.Struct("=IHHIIQ1000s"), struct.Struct("=QII")
MAGIC, OPEN, OFFER, MAPPED, REFUSED = 0x44464748, 2, 3, 4, 7
HEADER_SIZE = CURSOR_SIZE = 256
WAKE_AT = 128


def message(kind, text=b"", version=1):
    return MESSAGE.pack(MAGIC, version, kind, 0, 0, 0, text)


def connect(primary):
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.settimeout(PATIENCE)
    link.connect(f"{primary.control}.feed")
    return link


class RawReader:
    """A reader without the library."""

    def __init__(self, primary, feed):
        self.link = connect(primary)
        self.link.send(message(OPEN, feed.encode()))
        offer, self.descriptors, *_ = socket.recv_fds(self.link, MESSAGE.size, 2)
        assert MESSAGE.unpack(offer)[:3] == (MAGIC, 1, OFFER)
        self.memory = mmap.mmap(self.descriptors[0], 0, prot=mmap.PROT_READ)
        self.cursor = mmap.mmap(self.descriptors[1], CURSOR_SIZE)
        self.link.send(message(MAPPED))
        primary.wait_for_state("up", feed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for part in (self.link, self.memory, self.cursor):
            part.close()
        for descriptor in self.descriptors:
            os.close(descriptor)

    def written(self):
        return struct.unpack_from("=Q", self.memory)[0]

    def scribble(self, ended):
        """Fills the cursor with noise and with plausible numbers, and never reads a wake-up."""
        draw = random.Random(1)
        while not ended.wait(0.0002):
            self.cursor[:] = draw.randbytes(CURSOR_SIZE)
            for place in (0, WAKE_AT):
                if draw.random() < 0.8:
                    struct.pack_into("=Q", self.cursor, place, max(self.written() - draw.randrange(50), 0))


def start(lab, mirror, *options):
    return lab.daemon("-i", 0, SMALL, *options, ports=[af_packet(mirror.far)])


def start_two_groups(lab, mirror):
    groups = "groups: {good: {sensors: ['feed:good']}, bad: {sensors: ['feed:bad,size=256k']}}"
    daemon = start(lab, mirror, "-c", lab.write("groups.yaml", groups))
    return daemon, FeedTcpdump(lab, daemon.control, "good")


def test_the_layout_is_that_of_version_1(lab, mirror):
    daemon, traffic = start(lab, mirror, "-s", "feed:f"), [*datagrams(1), *datagrams(1, size=1000)]
    with RawReader(daemon, "f") as reader:
        struct.pack_into("=Q", reader.cursor, WAKE_AT, 2)
        lab.send(mirror.near, traffic, daemon, read=False)
        assert len(reader.link.recv(MESSAGE.size)) == 1
        assert reader.written() == 2
        for offset, frame in zip((HEADER_SIZE, HEADER_SIZE + 80), traffic, strict=True):
            assert RECORD.unpack_from(reader.memory, offset)[1:] == (len(frame), len(frame))
            assert reader.memory[offset + RECORD.size :][: len(frame)] == frame
        struct.pack_into("=Q", reader.cursor, 0, 1)
        await_sensor(daemon, "f", queued=1)


def test_a_reader_starts_first_and_outlives_a_crash_and_a_restart(lab, mirror):
    daemon, traffic = start(lab, mirror, "-s", "feed:f"), datagrams(400)
    daemon.stop()
    reader = FeedTcpdump(lab, daemon.control, "f")
    assert "waiting for feed:f" in reader.process.output()
    for number, end in enumerate((signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGTERM)):
        daemon.start()
        daemon.wait_for_state("up")
        # The last two primaries end with all their frames unread.
        if number >= 2:
            reader.process.signal(signal.SIGSTOP)
        lab.send(mirror.near, traffic[100 * number :][:100], daemon, read=number < 2)
        daemon.process.signal(end)
        daemon.process.wait()
        reader.process.signal(signal.SIGCONT)
    assert reader.frames(len(traffic)) == traffic


def test_a_tcpdump_that_gave_up_root_by_itself_outlives_a_restart(lab, mirror):
    daemon = start(lab, mirror, "-s", "feed:f")
    tcpdump = lab.start(*daemon.ctl_command("run", "f", "--"), "tcpdump", "-Znobody", "-nc1", "-ifeed:f")
    tcpdump.wait_for_output("listening on")
    daemon.process.kill()
    daemon.start()
    lab.send(mirror.near, [frames.udp("10.0.0.1", "10.0.0.2", 1000, 7)], daemon)
    assert "10.0.0.1.1000 > 10.0.0.2.7" in tcpdump.succeed()


def test_a_killed_readers_share_moves_and_its_successor_gets_what_it_left(lab, mirror):
    daemon, traffic = start(lab, mirror, "-s", "feed:f,count=2"), datagrams(100)
    assert {entry["state"] for entry in daemon.stats()["sensors"]} == {"down"}
    victim, survivor = (FeedTcpdump(lab, daemon.control, f"f{number}") for number in range(2))
    daemon.wait_for_state("up")
    victim.process.signal(signal.SIGSTOP)
    left = sensor(lab.send(mirror.near, traffic, daemon, read=False), "f0")["queued"]
    assert left
    victim.process.kill()
    daemon.wait_for_state("down", "f0")
    ledger = lab.send(mirror.near, traffic, daemon, read=False)
    assert sensor(ledger, "f0")["delivered"] == left
    got = survivor.frames(2 * len(traffic) - left) + FeedTcpdump(lab, daemon.control, "f0").frames(left)
    assert sorted(got) == sorted(2 * traffic)


def test_frames_that_nobody_will_read_are_reported(lab, mirror):
    daemon = start(lab, mirror, "-s", "feed:f")
    lab.send(mirror.near, datagrams(7), daemon, read=False)
    assert "sensor f is closed without a reader: its last 7 frames are lost" in daemon.stop()


def test_the_log_does_not_call_a_frame_lost_that_was_read_later(lab, mirror):
    daemon = start(lab, mirror, "-s", "feed:f")
    traffic = datagrams(1)
    lab.send(mirror.near, traffic, daemon, read=False)
    began = "1 frame in the last second, all as stranded at sensor f"
    wait_until(lambda: began in daemon.process.output(), "the line in the log")
    assert "1 frame waits for a reader that is down" in daemon.ctl("status")
    reader = FeedTcpdump(lab, daemon.control, "f")
    daemon.wait_for_state("up")
    daemon.rest(1)
    assert reader.frames(1) == traffic
    log = daemon.stop()
    assert "loss ended: 0 frames lost in 1 s, and 1 queued for a reader that was down" in log
    assert "stopped after 1 frame\n" in log
    assert "still waiting" not in log


def test_a_stopped_reader_costs_its_neighbour_nothing(lab, mirror):
    (daemon, good), traffic = start_two_groups(lab, mirror), datagrams(1000, size=1000)
    FeedTcpdump(lab, daemon.control, "bad").process.signal(signal.SIGSTOP)
    ledger = lab.send(mirror.near, traffic, daemon, read=False)
    assert {reason.partition(".")[0] for reason in drops(ledger)} == {"bad"}
    daemon.wait_for_state("down", "bad")
    assert good.frames(len(traffic)) == traffic


def test_a_reader_that_scribbles_costs_its_neighbour_and_its_successor_nothing(lab, mirror):
    (daemon, good), ended = start_two_groups(lab, mirror), threading.Event()
    traffic = [frame for size in range(1000) for frame in datagrams(2, 2 * size, size)]
    with RawReader(daemon, "bad") as bad:
        for descriptor in bad.descriptors:
            for attempt in (os.ftruncate, 0), (os.write, b"x"), (mmap.mmap, 0):
                with pytest.raises(PermissionError):
                    attempt[0](descriptor, attempt[1])
        for memory in (bad.memory, bad.cursor):
            with pytest.raises(PermissionError):
                memory.madvise(mmap.MADV_REMOVE)
        scribbler = threading.Thread(target=bad.scribble, args=[ended])
        scribbler.start()
        try:
            lab.send(mirror.near, traffic, daemon, read=False, window=50)
        finally:
            ended.set()
            scribbler.join()
    assert good.frames(len(traffic)) == traffic

    with Capture(daemon.control, "bad", timeout=1) as successor:
        assert {packet.frame for packet in iter(successor.next, None)} <= set(traffic)
        check_balance(lab.send(mirror.near, traffic[-1:], daemon, read=False))
        assert wait_until(successor.next, "a frame").frame == traffic[-1]


def test_wake_ups_that_are_never_read_do_not_block_the_lcore(lab, mirror):
    daemon = start(lab, mirror, "-s", "feed:f")
    with RawReader(daemon, "f") as reader, lab.network.socket(mirror.near) as link:
        # A socket holds under 300 messages by default.
        for number, frame in enumerate(datagrams(500), 1):
            struct.pack_into("=Q", reader.cursor, WAKE_AT, number)
            link.send(frame)
            wait_until(lambda number=number: reader.written() == number, "the frame")


def test_connections_that_say_nothing_or_nonsense_keep_no_reader_out(lab, mirror):
    daemon = start(lab, mirror, "-s", "feed:f")
    links = [connect(daemon) for _ in range(200)]
    for link, words in zip(links[-3:], (b"x", bytes(5000), message(MAPPED)), strict=True):
        link.send(words)
    with RawReader(daemon, "f"):
        for link in links:
            link.close()


def test_the_primary_refuses_a_reader_of_another_version(lab, mirror):
    with connect(start(lab, mirror, "-s", "feed:f")) as link:
        link.send(message(OPEN, b"f", version=2)[:100])
        _, version, kind, *_, text = MESSAGE.unpack(link.recv(MESSAGE.size))
    assert (version, kind) == (1, REFUSED)
    assert b"the reader has version 2 of the feed layout, not 1; install one release" in text


def test_the_library_refuses_a_primary_of_another_version(plain_lab):
    control = plain_lab.path("future.sock")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"{control}.feed")
        listener.listen()

        def answer():
            with listener.accept()[0] as link, suppress(BrokenPipeError):
                link.recv(MESSAGE.size)
                link.send(message(OFFER, version=2) + bytes(100))

        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(LabError, match="feed:f: the primary has version 2 of the feed layout, not 1"):
            Capture(control, "f")


def test_a_reader_follows_reloads_that_resize_remove_and_restore_its_feed(lab, mirror):
    service = Reloadable(lab, ["feed:other"], "-i", 0, ports=[af_packet(mirror.far)])
    daemon, traffic = service.daemon, datagrams(300)
    other = FeedTcpdump(lab, daemon.control, "other")
    service.reload(["feed:f,size=100k"])
    reader = FeedTcpdump(lab, daemon.control, "f")
    lab.send(mirror.near, traffic[:100], daemon)
    service.reload(["feed:f,size=1M"])
    lab.send(mirror.near, traffic[100:200], daemon)
    reader.process.wait_for_output("reading feed:f")
    other.process.wait_for_output("waiting for feed:other")
    service.reload(["feed:other"])
    assert not drops(lab.send(mirror.near, traffic[200:], daemon)).keys() - {"default.retired"}
    assert reader.frames(200) == traffic[:200]
    assert other.frames(100) == traffic[200:]


def test_a_resized_feed_stays_up_beside_its_neighbour(lab, mirror):
    service = Reloadable(lab, ["feed:f,size=100k", "feed:other"], "-i", 0, ports=[af_packet(mirror.far)])
    daemon = service.daemon
    reader, _ = (FeedTcpdump(lab, daemon.control, name) for name in ("f", "other"))
    daemon.wait_for_state("up")
    log_before = daemon.process.output()
    service.reload(["feed:f,size=1M", "feed:other"])
    reader.process.wait_for_output("reading feed:f")
    assert sensor(lab.send(mirror.near, datagrams(100), daemon), "f")["delivered"]
    assert "is down" not in daemon.process.output().removeprefix(log_before)


def test_the_control_thread_does_not_make_the_memory_of_a_reloads_feeds(lab, mirror):
    service = Reloadable(lab, ["feed:resized,size=64k"], "-i", 0, ports=[af_packet(mirror.far)])
    pid = service.daemon.process.pid

    def page_faults():
        return int(Path(f"/proc/{pid}/task/{pid}/stat").read_text().split()[9])

    before = page_faults()
    service.reload(["feed:resized,size=32M", "feed:added,size=32M"])
    # Each feed has 8,192 pages.
    assert page_faults() - before < 1000


def test_a_reload_that_cannot_resize_a_feed_changes_nothing(lab, mirror):
    service = Reloadable(lab, ["feed:f,size=64k"], "-i", 0, ports=[af_packet(mirror.far)])
    resource.prlimit(service.daemon.process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    error = service.reload(["feed:added,size=64k", "feed:f,size=2M"], status=1)
    assert "sensor feed:f: cannot make" in error
    assert [entry["name"] for entry in service.daemon.stats()["sensors"]] == ["f"]


def test_the_connector_serves_only_its_ticket_and_ends_with_its_reader(lab, mirror):
    daemon = start(lab, mirror, "-s", "feed:f")
    reader = lab.start(*daemon.ctl_command("run", "f", "--"), "sh", "-c", "env; echo ready; exec sleep inf")
    reader.wait_for_output("ready")
    ticket = re.search(r"HEADGATE_CONNECTOR=(\w+)", reader.output())[1]
    address = f"\0headgate-connector-{ticket[:32]}".ljust(108, "\0")

    def connections_given_for(text):
        with lab.network.entered(), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
            link.connect(address)
            with suppress(BrokenPipeError, ConnectionResetError):
                link.send(text.encode() + b"\0")
                link.send(b"\0")
                return len([os.close(descriptor) for descriptor in socket.recv_fds(link, 1, 1)[1]])
        return 0

    assert connections_given_for(ticket) == 1
    assert connections_given_for(ticket[:32] + 32 * "0") == 0
    reader.kill()
    wait_until(lambda: ticket[:32] not in lab.network.run("cat", "/proc/net/unix"), "the connector to end")
