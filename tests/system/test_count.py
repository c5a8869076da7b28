"""headgate-count, beside a running daemon."""

import re

import pytest

from lab import Counter, af_packet, frames, program

TRAFFIC = [frames.udp(*frames.hosts(number), 4000, 5000, bytes(number)) for number in range(500)]


@pytest.fixture
def daemon(lab, mirror):
    return lab.daemon("-i", 0, "-s", "ring:r,count=2", "--flows=4k", ports=[af_packet(mirror.far)])


def test_its_totals_are_the_ledgers_and_it_gives_every_buffer_back(lab, mirror, daemon):
    idle = daemon.stats()["buffers"]["in_use"]
    counter = Counter(daemon, "r0", "r1", registered=True)
    ledger = lab.send(mirror.near, TRAFFIC, daemon)
    daemon.wait_for(lambda now: now["buffers"]["in_use"] == idle, "its buffers")
    assert counter.finish() == {
        entry["name"]: (entry["delivered"], entry["bytes"]) for entry in ledger["sensors"]
    }
    assert f"read 500 packets, {sum(map(len, TRAFFIC))} bytes" in counter.process.output()


def test_burn_takes_at_least_its_time(lab, mirror, daemon):
    counter = Counter(daemon, "r0", "r1", options=["--burn=400us"])
    lab.send(mirror.near, TRAFFIC, daemon, window=50)
    assert float(re.search(r"read 500 packets, .* in (\S+) s", counter.process.stop())[1]) >= 0.2


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_ends_with_its_primary(daemon, end):
    counter = Counter(daemon, "r0")
    getattr(daemon.process, end)()
    assert counter.process.wait() == 1
    assert "ring r0: 0 packets" in counter.process.output()
    assert "the primary process has ended" in counter.process.output()


def test_a_mistake_gets_one_message(lab, daemon):
    taken = lab.write("taken.pcap", "precious")
    for prefix, options, status, words in [
        (daemon.prefix, ["-r", "r7"], 2, "no ring 'r7'"),
        (daemon.prefix, ["-r", "r0", "-r", "r0"], 2, "given twice"),
        (daemon.prefix, [], 2, "-r NAME"),
        (daemon.prefix, ["-r", "r0", "-w", taken], 1, "File exists"),
        (None, ["-r", "r0"], 1, "no primary process"),
    ]:
        process = lab.start(program("headgate-count"), *lab.eal(prefix, "127"), "--", *options)
        assert process.wait() == status
        assert words in process.output()
        assert process.output().count("\n") == 1
    assert taken.read_text() == "precious"


@pytest.mark.parametrize("name", ["headgate-count", "headgate-gen"])
def test_help_and_version(plain_lab, name):
    assert "Examples:" in plain_lab.run(program(name), "--help")
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", plain_lab.run(program(name), "--version"))
