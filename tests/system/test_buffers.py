"""Whoever holds buffers, the inputs keep theirs."""

from lab import Counter, drops, frames, sensor
from wiring import Reloadable

TRAFFIC = [frames.udp(*frames.hosts(number), 1, 2) for number in range(100)]


def test_a_reader_attaches_to_a_daemon_with_a_single_lcore(lab):
    daemon = lab.daemon("-i", 0, "-s", "ring:r", ports=[lab.memif()], lcores=0)
    counter = Counter(daemon, "r", write=True)
    lab.replay(TRAFFIC, daemon)
    assert counter.frames() == TRAFFIC


def test_rings_that_filled_before_a_reload_do_not_starve_the_input_after_it(lab):
    def settings(rings):
        return f"input: 0\nflows: 100k\nsensors: ring:r,count={rings}\n"

    path = lab.write("headgate.yaml", settings(2))
    daemon = lab.daemon("-c", path, ports=[lab.memif()])
    lab.generator("--mix=realistic", "--size=64", "--rate=300kpps")
    daemon.wait_for(lambda ledger: all(entry["lent"] > 7900 for entry in ledger["sensors"]), "full rings")
    path.write_text(settings(8))
    daemon.ctl("reload")
    before = daemon.stats()["received"]
    ledger = daemon.wait_for(lambda ledger: ledger["received"] > before + 200_000, "more frames")
    assert sensor(ledger, "r7")["lent"] > 0
    assert ledger["buffers"]["in_use"] < ledger["buffers"]["total"]


def test_the_default_buffers_allow_a_reload_to_add_sensors_up_to_the_limit(lab):
    site = Reloadable(lab, ["ring:r,count=1"], "-i", 0, ports=[lab.memif()])
    site.reload(["ring:r,count=256"])
    Counter(site.daemon, *(f"r{number}" for number in range(256)))
    site.daemon.wait_for_state("up")
    ledger = lab.generate(site.daemon, "--flows=10000", "--count=10000", "--rate=40kpps")
    assert not drops(ledger)
    assert all(entry["delivered"] for entry in ledger["sensors"])
