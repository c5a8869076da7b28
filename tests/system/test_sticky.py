"""Sensors are added, drained, reweighted and removed while connections live."""

import collections
import time

import pytest

from lab import Cluster, Counter, af_packet, drops, pcap, sensor
from lab.survey import Survey
from wiring import SINK, SMALL, Reloadable, await_sensor, datagrams, total


def batch(number):
    return range(1000 * number, 1000 * (number + 1))


def shares(places):
    return collections.Counter(places.values())


@pytest.mark.parametrize(
    ("lcores", "inputs", "options"),
    [(1, 1, []), (6, 2, ["--mode=pipeline"]), (4, 2, ["--mode=parallel"]), (1, 1, ["--placement=balanced"])],
)
def test_no_change_of_sensors_moves_a_live_connection(lab, lcores, inputs, options):
    mirrors = [lab.network.cable(f"mirror{number}") for number in range(inputs)]
    survey = Survey(lab, [mirror.near for mirror in mirrors])
    a, b, c, d, e = map(survey.sensor, "abcde")
    words = [*options, *(f"--input={number}" for number in range(inputs))]
    site = Reloadable(lab, [a, b, c, d], *words, ports=[af_packet(m.far) for m in mirrors], lcores=lcores)
    live = survey.ask(batch(0))

    def newcomers():
        """Opens a thousand more connections, once it has seen that none of the live ones has moved."""
        assert survey.ask([*live][::5]) == dict([*live.items()][::5])
        places = survey.ask(batch(len(live) // 1000))
        live.update(places)
        return shares(places)

    # Four standard deviations. Balanced placement favours a newcomer until it has caught up.
    by_hash = "--placement=balanced" not in options
    site.reload([a, b, c, d, e])
    assert 150 <= newcomers()["e"] <= (250 if by_hash else 1000)

    site.daemon.ctl("drain", "a")
    assert "a" not in newcomers()

    site.reload([e, d, c, f"{b},weight=3", a])
    assert sensor(site.daemon.stats(), "a")["state"] == "draining"
    counts = newcomers()
    assert "a" not in counts
    assert 437 <= counts["b"] <= (563 if by_hash else 1000)

    site.daemon.ctl("resume", "a")
    assert "a" in newcomers()

    site.reload([a, b, d, e])
    after = survey.ask([*live])
    assert {connection for connection in live if after[connection] != live[connection]} == {
        connection for connection in live if live[connection] == "c"
    }
    assert drops(site.daemon.rest()).keys() == {"default.retired"}


def test_the_last_sensor_of_a_group_cannot_be_drained(lab):
    daemon = lab.daemon("-i", 0, "-s", "ring:r,count=2", SMALL, ports=[lab.memif()])
    assert "no sensor for new connections" in daemon.ctl("drain", "r", status=2)
    Counter(daemon, "r0", "r1")
    daemon.wait_for_state("up")
    daemon.ctl("drain", "r0")
    assert "no sensor for new connections" in daemon.ctl("drain", "r1", status=2)
    assert [entry["state"] for entry in daemon.stats()["sensors"]] == ["draining", "up"]


def test_reload_adds_reweights_removes_and_adds_again_every_kind(lab):
    mirror, uplink, own = (lab.network.cable(name) for name in ("mirror", "uplink", "own"))
    ports = [af_packet(cable.far) for cable in (mirror, uplink, own)]
    capture = lab.path("kind.pcap")
    kinds = {
        "agent": "agent:02:00:00:00:77:01,health=off",
        "vxlan": "vxlan:192.0.2.9,mac=02:00:00:00:77:02,src=192.0.2.1",
        "port": "port:2",
        "tap": "tap:kind,health=off",
        "pcap": f"pcap:{capture}",
        "ring": "ring:kind,health=off",
        "suricata": "suricata:kind,threads=1,health=off",
    }
    base, everything = (
        "tap:base,health=off,name=base",
        [f"{target},name={name}" for name, target in kinds.items()],
    )
    site = Reloadable(lab, [base, everything[2]], "-i", 0, "-o", 1, "--buffers=32k", ports=ports)
    daemon, idle_buffers = site.daemon, site.daemon.stats()["buffers"]["in_use"]

    def gains(sensors):
        site.reload(sensors)
        before = daemon.stats()
        after = lab.send(mirror.near, datagrams(1000, before["received"]), daemon, read=False, window=1000)
        assert drops(after).keys() <= {"default.retired"}
        return {
            entry["name"]: entry["delivered"] - sensor(before, entry["name"])["delivered"]
            for entry in after["sensors"]
        }

    def remove_all():
        assert gains([base]) == {"base": 1000}
        daemon.wait_for(
            lambda now: (
                now["buffers"]["in_use"] == idle_buffers and "kind" not in lab.network.ip("link show")
            ),
            "the sensors to be closed",
        )

    first = gains([base, *everything])
    assert len(first) == 8
    assert min(first.values()) > 60, first
    remove_all()
    assert len(pcap.read(capture)) == first["pcap"]

    again = gains([f"{base},weight=7", *everything])
    assert min(again.values()) > 30, again
    assert again["base"] > 400
    remove_all()
    assert len(pcap.read(capture)) == first["pcap"]
    assert len(pcap.read(capture.with_suffix(".1.pcap"))) == again["pcap"]


def test_a_sensor_that_returns_at_once_keeps_its_file_and_its_reader(lab):
    mirror = lab.network.cable("mirror")
    capture = lab.path("kept.pcap")
    sensors = ["tap:base,health=off", f"pcap:{capture}", "ring:r"]
    site = Reloadable(lab, sensors, "-i", 0, ports=[af_packet(mirror.far)])
    counter = Counter(site.daemon, "r")
    site.daemon.wait_for_state("up")
    before = lab.send(mirror.near, datagrams(200), site.daemon)
    site.reload(sensors[:2])
    time.sleep(0.6)
    site.reload(sensors)
    after = lab.send(mirror.near, datagrams(200, 200), site.daemon)
    assert len(pcap.read(capture)) == sensor(after, sensors[1])["delivered"] > 0
    parts = [sensor(ledger, "r")["delivered"] for ledger in (before, after)]
    assert all(parts)
    assert counter.finish()["r"].packets == sum(parts)


def test_an_agent_that_is_added_again_shows_no_loss(lab):
    cluster = Cluster(lab)
    cluster.add_agent("-s", SINK, SMALL)
    sensors = ["tap:base,health=off", f"agent:{cluster.cables[0].mac},name=a"]
    site = Reloadable(lab, sensors, "-i", 0, "-o", 1, ports=[lab.memif(), af_packet(cluster.uplink.far)])
    generator = lab.generator("--mix=churn", "--size=100", "--rate=4kpps")
    for change in (sensors[:1], sensors):
        site.daemon.wait_for(lambda now: total(now, "delivered") > 200, "traffic")
        site.reload(change)
    site.daemon.wait_for(lambda now: sensor(now, "a")["arrived"] > 200, "traffic")
    sent = sensor(site.daemon.rest(lab.halt(generator)), "a")["sent"]
    await_sensor(site.daemon, "a", arrived=sent, lost=0)


@pytest.mark.parametrize(
    ("last", "message"),
    [("tap:mirror", "exists"), ("pcap:missing/x.pcap", "cannot create"), ("port:1", "restart")],
)
def test_a_reload_that_fails_half_way_changes_nothing(lab, last, message):
    mirror = lab.network.cable("mirror")
    survey = Survey(lab, [mirror.near])
    a, b, c = map(survey.sensor, "abc")
    site = Reloadable(lab, [a, b], "-i", 0, ports=[af_packet(mirror.far)])
    before = survey.ask(range(200))

    assert message in site.reload([f"{a},weight=9", c, "tap:fresh", "ring:r", last], status=2)
    assert [(entry["name"], entry["weight"]) for entry in site.daemon.stats()["sensors"]] == [
        ("a", 1),
        ("b", 1),
    ]
    assert not list(lab.folder.glob("*-c.pcap"))
    assert "fresh" not in lab.network.ip("link show")
    assert survey.ask(range(200)) == before
    assert shares(survey.ask(range(200, 400))).keys() == {"a", "b"}

    site.reload([a, b, c])
    assert shares(survey.ask(range(400, 600))).keys() == {"a", "b", "c"}
    assert not drops(site.daemon.rest())


def test_slots_are_used_again_after_more_than_256_sensors_have_come_and_gone(lab):
    mirror = lab.network.cable("mirror")

    def agents(generation):
        return [f"agent:02:00:00:77:{generation:02x}:{number:02x},health=off" for number in range(100)]

    ports = [af_packet(mirror.far), "net_null0,no-rx=1"]
    site = Reloadable(lab, agents(0), "-i", 0, "-o", 1, ports=ports)
    for generation in range(1, 4):
        site.reload(agents(generation))
        ledger = lab.send(mirror.near, datagrams(1000), site.daemon)
        assert total(ledger, "delivered") == 1000
        assert drops(ledger).get("default.retired", 0) == 1000 * (generation - 1)
        time.sleep(0.6)
