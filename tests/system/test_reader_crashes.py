"""Readers are killed and stopped under load, beside a neighbour that must not notice."""

import re
import shlex
import signal
import time
from pathlib import Path

import pytest

from lab import Counter, Ipfixprobe, Suricata, sensor, wait_until
from wiring import disguised_counter

GROUPS = """
groups:
  victims: {{sensors: ["{}"]}}
  neighbours: {{sensors: ["{}"]}}
"""
SLOW_READER = ["--burn", "300us"]  # Slower than the traffic, so it nearly always has buffers in its hands.

both_ways = pytest.mark.parametrize("registered", [True, False], ids=["run", "by_hand"])


def counts(quick, full):
    return [quick, pytest.param(full, marks=pytest.mark.slow)]


class TwoGroups:
    """A daemon with two groups, each of one sensor or Suricata port."""

    def __init__(self, lab, victim="ring:a", neighbour="ring:n"):
        self.lab = lab
        config = lab.write("groups.yaml", GROUPS.format(victim, neighbour))
        self.daemon = lab.daemon("-c", config, "-i", "0", ports=[lab.memif()])
        self.idle_buffers = self.daemon.stats()["buffers"]["in_use"]

    def start_traffic(self):
        self.generator = self.lab.generator("--rate=4kpps", "--flows=50", "--size=100")
        self.daemon.wait_for(lambda ledger: ledger["received"], "traffic")

    def victim(self, field, ledger=None):
        entries = (ledger or self.daemon.stats())["sensors"]
        return sum(entry[field] for entry in entries if entry["group"] == "victims")

    def await_reading(self):
        def taken(ledger=None):
            ledger = ledger or self.daemon.stats()
            return self.victim("delivered", ledger) - self.victim("queued", ledger)

        before = taken()
        self.daemon.wait_for(lambda ledger: taken(ledger) > before + 200, "the reader to get traffic")

    def finish(self):
        """End the traffic. Every buffer must come back, and the neighbour must have got every frame."""
        self.generator.signal(signal.SIGSTOP)

        def settled(ledger):
            got = sum(entry["delivered"] for entry in ledger["sensors"] if entry["group"] == "neighbours")
            assert not any(v for k, v in ledger["groups"]["neighbours"]["dropped"].items() if k != "parked")
            lent = any(entry["lent"] for entry in ledger["sensors"])
            return got == ledger["received"] and not lent and ledger["buffers"]["in_use"] == self.idle_buffers

        self.daemon.wait_for(settled, "every buffer to come back")
        return self.daemon.rest()

    def sockets(self):
        return list(self.daemon.runtime_directory.glob("mp_socket_*"))


@both_ways
@pytest.mark.parametrize("kills", counts(6, 100))
def test_killed_ring_readers_leak_nothing(lab, registered, kills):
    setup = TwoGroups(lab)
    neighbour = Counter(setup.daemon, "n")
    setup.start_traffic()
    for _ in range(kills):
        reader = Counter(setup.daemon, "a", options=SLOW_READER, registered=registered)
        setup.await_reading()
        reader.process.kill()
    Counter(setup.daemon, "a", registered=registered)
    ledger = setup.finish()
    assert setup.victim("reclaimed") > 0
    assert len(setup.sockets()) == 2
    assert neighbour.finish()["n"].packets == ledger["received"]


@pytest.mark.needs("suricata")
@both_ways
@pytest.mark.parametrize("kills", counts(2, 20))
def test_suricata_returns_beside_another_suricata(lab, registered, kills):
    setup = TwoGroups(lab, "suricata:a,threads=2", "suricata:n,threads=1")
    rules = lab.write("one.rules", 'alert tcp any any -> any 1 (msg:"unused"; sid:1;)\n')
    neighbour = Suricata(setup.daemon, "n", rules)
    setup.start_traffic()
    for end in [lambda reader: reader.process.kill()] * kills + [Suricata.stop]:
        reader = Suricata(setup.daemon, "a", rules, registered=registered)
        setup.await_reading()
        end(reader)
    Suricata(setup.daemon, "a", rules, registered=registered)
    ledger = setup.finish()
    assert neighbour.process.alive()
    assert [entry["reclaimed"] for entry in ledger["sensors"] if entry["group"] == "neighbours"] == [0]


@pytest.mark.needs("ipfixprobe")
def test_ipfixprobe_leaks_nothing_however_it_ends(lab):
    setup = TwoGroups(lab)
    Counter(setup.daemon, "n")
    setup.start_traffic()
    for end in ("kill", "stop"):
        reader = Ipfixprobe(setup.daemon, "a")
        setup.await_reading()
        getattr(reader.process, end)()
    Counter(setup.daemon, "a")
    setup.finish()


@both_ways
@pytest.mark.parametrize("seconds", counts(1, 10))
def test_a_stopped_reader_keeps_its_buffers(lab, registered, seconds):
    setup = TwoGroups(lab)
    neighbour = Counter(setup.daemon, "n", write=True)
    reader = Counter(setup.daemon, "a", write=True, options=SLOW_READER, registered=registered)
    setup.start_traffic()

    def stop_holding_buffers():
        """The signal may find the reader between two bursts, where it holds none."""
        reader.process.signal(signal.SIGCONT)
        setup.daemon.wait_for_state("up", "a")
        setup.await_reading()
        reader.process.signal(signal.SIGSTOP)
        setup.daemon.wait_for_state("down", "a")
        ledger = setup.daemon.stats()
        return setup.victim("lent", ledger) > setup.victim("queued", ledger)

    wait_until(stop_holding_buffers, "held buffers")
    assert f"process {reader.process.pid} reads it" in setup.daemon.ctl("run", "a", "--", "true", status=1)
    time.sleep(seconds)
    reader.process.signal(signal.SIGCONT)
    setup.await_reading()
    setup.finish()
    assert setup.victim("reclaimed") == 0
    # A buffer that was reused would show a frame from the future.
    read, everything = reader.frames(), iter(neighbour.frames())
    assert len(read) == setup.victim("delivered")
    assert all(frame in everything for frame in read)


def test_an_unknown_secondary_may_hold_any_buffer(lab):
    setup = TwoGroups(lab)
    stranger = lab.start(*disguised_counter(setup.daemon, "n"))
    stranger.wait_for_output("reading")
    reader = Counter(setup.daemon, "a", options=SLOW_READER)
    setup.start_traffic()
    setup.await_reading()
    reader.process.kill()
    wait_until(lambda: len(setup.sockets()) == 1, "the primary to see the death")
    setup.daemon.wait_for_state("down", "a")
    assert setup.victim("reclaimed") == 0
    stranger.kill()
    setup.daemon.wait_for(lambda ledger: setup.victim("reclaimed", ledger), "reclaimed buffers")


@pytest.mark.parametrize("script", ["env -u HEADGATE_RUN_PID {} & wait", "{} &"], ids=["wrapper", "daemon"])
def test_a_registered_descendant_holds_only_its_own_rings(lab, script):
    setup = TwoGroups(lab)
    command = shlex.join(map(str, disguised_counter(setup.daemon, "n")))
    # It ends by itself when the primary does.
    wrapper = lab.start(*setup.daemon.ctl_command("run", "n", "--", "sh", "-c", script.format(command)))
    wait_until(lambda: "reading" in wrapper.output(), "the descendant")
    assert re.search(r"process \d+ reads it", setup.daemon.ctl("run", "n", "--", "true", status=1))
    slow_reader = [*disguised_counter(setup.daemon, "a"), *SLOW_READER]
    reader = lab.start(*setup.daemon.ctl_command("run", "a", "--", *slow_reader))
    setup.start_traffic()
    setup.await_reading()
    reader.kill()
    ledger = setup.daemon.wait_for(lambda ledger: setup.victim("reclaimed", ledger), "reclaimed buffers")
    assert sensor(ledger, "n")["reclaimed"] == 0


@pytest.mark.needs("unshare")
def test_a_reader_in_another_pid_namespace_is_followed_by_its_socket(lab):
    setup = TwoGroups(lab)
    Counter(setup.daemon, "n")
    slow_reader = [*disguised_counter(setup.daemon, "a"), *SLOW_READER]
    reader = lab.start("unshare", "--pid", "--kill-child", *slow_reader)
    setup.start_traffic()
    setup.await_reading()
    setup.await_reading()
    assert any(Path(path).name.startswith("mp_socket_1_") for path in setup.sockets())
    assert setup.victim("reclaimed") == 0
    reader.kill()
    setup.daemon.wait_for(lambda ledger: setup.victim("reclaimed", ledger), "reclaimed buffers")
