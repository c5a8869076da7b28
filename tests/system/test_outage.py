"""After a whole group was down, its connections end up spread by the hash, however its sensors return."""

from itertools import pairwise

import pytest

from lab import Cluster, Counter, af_packet, frames
from lab.survey import Survey
from wiring import SMALL, datagrams, listen

OLD, IDLE, NEW = range(60), range(500, 560), range(1000, 1060)


class Taps:
    """Three taps, each of which is up while it has a listener here."""

    def __init__(self, lab, *options, lcores=1):
        self.lab, self.mirror, self.listeners = lab, lab.network.cable("mirror"), {}
        sensors = [f"--sensor=tap:{name}0,name={name}" for name in "abc"]
        ports = [af_packet(self.mirror.far)]
        self.daemon = lab.daemon("-i", 0, *sensors, *options, SMALL, ports=ports, lcores=lcores)

    def start(self, name):
        self.listeners[name] = listen(self.lab, f"{name}0")
        self.daemon.wait_for_state("up", name)

    def stop(self, name):
        self.listeners.pop(name).close()
        self.daemon.wait_for_state("down", name)

    def ask(self, connections):
        """The tap of each connection, which has MACs of its own. Some tap must be up."""
        traffic = {
            number.to_bytes(6, "big") + frames.udp(*frames.hosts(number), 4000, 5000)[6:]: number
            for number in connections
        }
        before = self.daemon.stats()["sensors"]
        after = self.lab.send(self.mirror.near, [*traffic], self.daemon)["sensors"]
        return {
            traffic[self.listeners[new["name"]].recv(2000)]: new["name"]
            for old, new in zip(before, after, strict=True)
            for _ in range(new["delivered"] - old["delivered"])
        }


@pytest.mark.parametrize(("key", "lcores"), [("pair", 1), ("flow", 4), ("mac", 1)])
def test_sensors_that_fail_and_return_one_by_one(lab, key, lcores):
    taps = Taps(lab, f"--key={key}", lcores=lcores)
    for name in "abc":
        taps.start(name)
    by_hash = taps.ask([*OLD, *IDLE])
    assert set(by_hash.values()) == set("abc")
    taps.stop("a")
    taps.stop("b")
    assert set(taps.ask([*OLD, *IDLE]).values()) == {"c"}
    taps.stop("c")

    taps.start("b")
    assert set(taps.ask([*OLD, *NEW]).values()) == {"b"}
    taps.start("c")
    between = taps.ask(OLD)
    assert all(between[number] == by_hash[number] for number in OLD if by_hash[number] != "a")
    taps.start("a")
    assert taps.ask([*OLD, *IDLE]) == by_hash
    if key != "mac":
        assert set(taps.ask(NEW).values()) == {"b"}


def test_connections_that_change_sensors_are_counted(lab):
    taps = Taps(lab)
    for name in "abc":
        taps.start(name)
    places = [taps.ask(OLD)]
    assert "moved" not in taps.daemon.ctl("status")

    def assert_moves_counted():
        places.append(taps.ask(OLD))
        moves = sum(old[number] != new[number] for old, new in pairwise(places) for number in OLD)
        assert places[-1] != places[-2]
        assert taps.daemon.stats()["flows"]["moved"] == moves
        assert f", {moves} moved to another sensor" in taps.daemon.ctl("status")

    taps.stop("a")
    assert_moves_counted()
    taps.stop("b")
    taps.stop("c")
    for name in "abc":
        taps.start(name)
    assert_moves_counted()


def test_readers_that_start_one_by_one_share_what_was_live_before_them(lab):
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", 0, "-s", "ring:r,count=3", SMALL, ports=[af_packet(mirror.far)])

    def delivered():
        return [
            entry["delivered"] for entry in lab.send(mirror.near, datagrams(90), daemon, False)["sensors"]
        ]

    by_hash = delivered()
    for ring in ("r2", "r0", "r1"):
        Counter(daemon, ring)
        daemon.wait_for_state("up", ring)
        before = delivered()
    assert [now - earlier for now, earlier in zip(delivered(), before, strict=True)] == by_hash


def test_agents_that_boot_after_the_daemon_get_their_share_back(lab):
    cluster = Cluster(lab)
    survey = Survey(lab, [cluster.mirror.near])
    late, _ = (cluster.add_agent("-s", survey.sensor(name), SMALL) for name in ("late", "early"))
    daemon = cluster.start(SMALL)
    share = [*survey.ask(OLD).values()].count("late")
    daemon.stop()
    late.stop()
    with lab.network.socket(cluster.mirror.near) as link:
        daemon.process = lab.start(*daemon.command)
        # Every agent is taken to be up just after the start, and the connections must begin in that time.
        daemon.process.wait_for(
            lambda: all(map(link.send, datagrams(len(OLD)))) and "agent0 is down" in daemon.process.output(),
            "the agent to be missed",
        )
    daemon.wait_for(lambda now: now["flows"]["active"] >= len(OLD), "the connections")
    lab.send(cluster.mirror.near, datagrams(len(OLD)), daemon)
    late.start()
    daemon.wait_for_state("up")
    before = daemon.rest()["sensors"][0]["delivered"]
    after = lab.send(cluster.mirror.near, datagrams(len(OLD)), daemon)["sensors"][0]["delivered"]
    assert after - before == share > 0
