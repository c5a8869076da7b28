"""Health: an agent, its reader or the way to it fails, and comes back."""

import signal
import struct
import time

import pytest

from lab import Cluster, Counter, Suricata, af_packet, drops, frames, samples, sensor, threads, wait_until
from lab.survey import UNSEEN, Survey
from wiring import (
    ANSWER,
    PROBE,
    READY,
    SINK,
    SMALL,
    WRAPPED,
    Patch,
    await_sensor,
    control,
    datagrams,
    ethertype,
    is_control,
    listen,
    mac,
)

OLD, NEW = range(90), range(1000, 1090)


class Trio:
    """agent0 has the sensor that is given; the other two write captures."""

    def __init__(self, lab, first_sensor):
        self.cluster = Cluster(lab)
        self.survey = Survey(lab, [self.cluster.mirror.near], self.sent_to_first)
        self.first = self.cluster.add_agent("-s", first_sensor, SMALL)
        for name in ("agent1", "agent2"):
            self.cluster.add_agent("-s", self.survey.sensor(name), SMALL)

    def sent_to_first(self):
        return sensor(self.cluster.stats(), "agent0")["delivered"]

    def fail_over(self, blow, repair, reason):
        daemon = self.cluster.start(SMALL)
        before = self.survey.ask(OLD)
        assert set(before.values()) == {UNSEEN, "agent1", "agent2"}
        bystanders = {connection: name for connection, name in before.items() if name != UNSEEN}

        rounds = []

        def down_under_traffic(ledger):
            rounds.append(self.survey.send(OLD))
            time.sleep(0.02)
            return sensor(ledger, "agent0")["state"] == "down"

        blow()
        daemon.wait_for(down_under_traffic, "the failover")
        daemon.rest(2 * len(OLD) * (1 + len(rounds)))
        after = self.survey.ask(OLD)
        assert {after[connection] for connection in before.keys() - bystanders.keys()} == {"agent1", "agent2"}
        assert bystanders.items() <= after.items()
        for number in rounds:
            seen = [sighting for sighting in self.survey.sightings(number) if sighting[0] in bystanders]
            assert sorted(seen) == sorted([*bystanders.items()] * 2)
        assert f"sensor agent0 is down: {reason}" in daemon.process.output()

        repair()
        daemon.wait_for_state("up")
        assert self.survey.ask(OLD) == after
        arrived = self.first.stats()["received"]
        share = [*self.survey.ask(NEW).values()].count(UNSEEN)
        assert share > len(NEW) / 6
        self.first.rest(arrived + 2 * share)


@pytest.mark.parametrize(
    ("number", "reason"), [(signal.SIGKILL, "it does not answer"), (signal.SIGTERM, "it is stopping")]
)
def test_only_a_lost_agents_connections_move_and_it_is_used_again(lab, number, reason):
    trio = Trio(lab, SINK)

    def restart():
        trio.first.process.wait()
        trio.first.start()

    trio.fail_over(lambda: trio.first.process.signal(number), restart, reason)


@pytest.mark.needs("suricata")
def test_the_same_when_only_its_suricata_dies(lab):
    trio = Trio(lab, "suricata:ids,threads=1")
    rules = lab.write("leak.rules", samples.RULES)
    suricata = Suricata(trio.first, "ids", rules)
    trio.fail_over(
        suricata.process.kill, lambda: Suricata(trio.first, "ids", rules), "no sensor behind it is reading"
    )


def start_two_threads(lab):
    """Returns the mirror, the daemon and Suricata, with a frame of a live connection for each thread."""
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", 0, "-s", "suricata:ids,threads=2", SMALL, ports=[af_packet(mirror.far)])
    suricata = Suricata(daemon, "ids", lab.write("leak.rules", samples.RULES)).process
    daemon.wait_for_state("up")
    traffic = {}
    for frame in datagrams(20):
        before = sensor(daemon.stats(), "ids/0")["delivered"]
        traffic[before == sensor(lab.send(mirror.near, [frame], daemon), "ids/0")["delivered"]] = frame
    return mirror.near, daemon, suricata, [traffic[False], traffic[True]]


@pytest.mark.needs("suricata")
def test_a_suricata_that_pauses_keeps_each_connection_on_its_thread(lab):
    mirror, daemon, suricata, (busy, _) = start_two_threads(lab)
    suricata.signal(signal.SIGSTOP)
    before = daemon.stats()
    lab.send(mirror, [busy], daemon, read=False)
    daemon.wait_for_state("down", "ids/0")
    lab.send(mirror, [busy], daemon, read=False)
    suricata.signal(signal.SIGCONT)
    daemon.wait_for_state("up")
    after = lab.send(mirror, [busy], daemon)
    assert sensor(after, "ids/0")["delivered"] == sensor(before, "ids/0")["delivered"] + 3


@pytest.mark.needs("suricata")
def test_a_thread_that_hangs_alone_hands_over_to_one_that_reads(lab):
    mirror, daemon, suricata, traffic = start_two_threads(lab)

    def only_the_first_is_down():
        ledger = lab.send(mirror, traffic, daemon, read=False)
        return [entry["state"] for entry in ledger["sensors"]] == ["down", "up"]

    with threads.held(threads.named(suricata.pid, "W#")[0]):
        wait_until(only_the_first_is_down, "the failover")
        before = sensor(daemon.stats(), "ids/1")["delivered"]
        after = lab.send(mirror, traffic, daemon, read=False)
    assert sensor(after, "ids/1")["delivered"] == before + 2


def test_an_agent_that_is_stopped_under_traffic_loses_nothing(lab):
    cluster = Cluster(lab)
    survey = Survey(lab, [cluster.mirror.near])
    agents = [cluster.add_agent("-s", survey.sensor(name), SMALL) for name in ("leaves", "stays")]
    cluster.start(SMALL)
    assert set(survey.ask(OLD).values()) == {"leaves", "stays"}
    agents[0].process.signal(signal.SIGTERM)
    # The move may fall between a connection's two frames, so this only counts them.
    alive = True
    while alive:
        number = survey.send(OLD)
        alive = agents[0].process.alive()
        wait_until(lambda number=number: len(survey.sightings(number)) == 2 * len(OLD), "every frame")
    agents[0].process.succeed()
    assert set(survey.ask(OLD).values()) == {"stays"}


def test_an_unread_ring_is_down_until_it_is_read(lab):
    mirror = lab.network.cable("mirror")
    survey = Survey(lab, [mirror.near], lambda: sensor(daemon.stats(), "r")["delivered"])
    sensors = ["-s", "ring:r,group=default", "-s", survey.sensor("other")]
    daemon = lab.daemon("-i", 0, *sensors, SMALL, ports=[af_packet(mirror.far)])
    assert sensor(daemon.stats(), "r")["state"] == "down"
    assert set(survey.ask(OLD).values()) == {"other"}
    Counter(daemon, "r")
    daemon.wait_for_state("up")
    assert set(survey.ask(OLD).values()) == {"other"}
    assert set(survey.ask(NEW).values()) == {UNSEEN, "other"}


def test_a_sensor_that_flaps_waits_longer_each_time(lab):
    cluster = Cluster(lab)
    flapper, _ = (cluster.add_agent("-s", f"tap:sink{number},health=off", SMALL) for number in range(2))
    daemon = cluster.start(SMALL)
    for wait in (0, 0.25, 0.5, 1):
        flapper.process.signal(signal.SIGSTOP)
        daemon.wait_for_state("down", "agent0")
        woken = time.monotonic()
        flapper.process.signal(signal.SIGCONT)
        daemon.wait_for_state("up")
        assert time.monotonic() - woken >= 0.8 * wait


def test_with_no_answer_from_any_agent_all_are_used(lab):
    cluster = Cluster(lab)
    survey = Survey(lab, [cluster.mirror.near])
    for name in ("agent0", "agent1"):
        cluster.add_agent("-s", survey.sensor(name), SMALL)
    bridged, cluster.uplink = cluster.uplink, lab.network.cable("one-way", 1500)

    with Patch(lab, cluster.uplink.near, bridged.far) as patch:
        daemon = cluster.start(SMALL)
        before = survey.ask(OLD)
        patch.loses = lambda frame: is_control(frame, ANSWER)
        daemon.wait_for_state("down")
        assert set(survey.ask(NEW).values()) == {"agent0", "agent1"}
        assert survey.ask(OLD) == before


@pytest.mark.parametrize("end", ["near", "far"])
def test_an_uplink_that_goes_down_and_returns_moves_nothing(lab, end):
    cluster = Cluster(lab)
    survey = Survey(lab, [cluster.mirror.near])
    slow, *_ = [cluster.add_agent("-s", survey.sensor(f"agent{number}"), SMALL) for number in range(3)]
    daemon = cluster.start(SMALL)
    before = survey.ask(OLD)
    # An agent that has been down before waits longer, so it would be the last to be used again.
    slow.process.signal(signal.SIGSTOP)
    daemon.wait_for_state("down", "agent0")
    slow.process.signal(signal.SIGCONT)
    daemon.wait_for_state("up")

    lab.network.ip(f"link set dev {getattr(cluster.uplink, end)} down")
    daemon.wait_for_state("down")
    lab.send(cluster.mirror.near, datagrams(50, 5000), daemon)
    lab.network.ip(f"link set dev {getattr(cluster.uplink, end)} up")
    daemon.wait_for(lambda ledger: any(entry["state"] == "up" for entry in ledger["sensors"]), "an agent")
    assert survey.ask(OLD) == before

    def attributed(ledger):
        entries = ledger["sensors"]
        failed = sum(entry["dropped"]["send_failed"] for entry in entries)
        return sum(entry["arrived"] + entry["lost"] for entry in entries) + failed == ledger["received"]

    daemon.wait_for(attributed, "each frame to have arrived, been lost or failed")


def test_sent_against_arrived_shows_the_wires_loss_over_restarts(lab):
    mirror, uplink, downlink = (lab.network.cable(name, 1500) for name in ("mirror", "uplink", "downlink"))
    with Patch(lab, uplink.near, downlink.near) as patch:
        patch.loses = lambda frame: ethertype(frame) == WRAPPED and len(frame) > 100
        agent = lab.agent("-i", 0, "-s", SINK, SMALL, ports=[af_packet(downlink.far)])
        ports = [af_packet(mirror.far), af_packet(uplink.far)]
        daemon = lab.daemon("-i", 0, "-o", 1, "-s", f"agent:{downlink.mac},name=a", SMALL, ports=ports)
        for restarted, times in ((None, 1), (agent, 2), (daemon, 1)):
            if restarted:
                restarted.stop()
                restarted.start()
            daemon.wait_for_state("up")
            lab.send(mirror.near, datagrams(7, size=200) + datagrams(93), daemon)
            await_sensor(daemon, "a", sent=100 * times, arrived=93 * times, lost=7 * times)


def test_only_a_sound_answer_on_the_output_changes_a_sensors_state(lab):
    mirror, uplink = (lab.network.cable(name, 1500) for name in ("mirror", "uplink"))
    agent, stranger = "02:00:00:00:77:01", mac("02:00:00:00:77:02")
    with listen(lab, uplink.near) as wire:
        ports = [af_packet(mirror.far), af_packet(uplink.far)]
        daemon = lab.daemon("-i", 0, "-o", 1, "-s", f"agent:{agent},name=a", SMALL, ports=ports)
        session = wire.recv(2000)[18:22]
        daemon.wait_for_state("down")
        ends = mac(uplink.mac) + mac(agent)

        def answer(macs=ends, kind=ANSWER, session=session, state=READY, mtu=0, **how):
            return control(macs, kind, session + struct.pack("!QHBxI3Q", 0, mtu, state, 1, 0, 0, 0), **how)

        bad = [answer(version=0), answer(version=2), answer(kind=PROBE), answer(kind=9), answer(length=20)]
        bad += [
            answer(length=900),
            answer(state=0),
            answer(state=4),
            answer(mtu=9217),
            answer(session=bytes(4)),
        ]
        bad += [answer(macs=mac(uplink.mac) + stranger), answer(macs=stranger + mac(agent))]
        bad += [answer()[:length] for length in range(14, len(answer()))]
        for _ in range(20):
            for frame in bad:
                wire.send(frame)
            ledger = lab.send(mirror.near, [answer()], daemon)
            time.sleep(0.02)
        assert drops(ledger) == {"loop": 20}
        assert "sensor a is up" not in daemon.process.output()

        daemon.wait_for(lambda now: wire.send(answer()) and sensor(now, "a")["state"] == "up", "an answer")
        daemon.process.wait_for_output("sensor a is up")


def test_an_agent_counts_bad_probes_and_learns_nothing_from_them(lab):
    cable = lab.network.cable("wire", 1500)
    agent = lab.agent("-i", 0, "-s", SINK, SMALL, ports=[af_packet(cable.far)])
    flow = 1

    def probe(key=flow, inner=1, homes=1, prefix=bytes([4, 8, 10]), kind=PROBE, **how):
        body = struct.pack("!IQBBBx", 7, 0, key, inner, homes) + prefix.ljust(18, b"\0")
        return control(mac(cable.mac) + frames.MACS[:6], kind, body, **how)

    bad = [probe(version=2), probe(kind=0), probe(kind=ANSWER), probe(length=10), probe(length=900)]
    bad += [probe(key=5), probe(inner=2), probe(homes=2), probe(homes=255)]
    bad += [probe(prefix=bytes([4, 33])), probe(prefix=bytes([6, 8]))]
    bad += [probe()[:length] for length in range(14, len(probe()))]
    ledger = lab.send(cable.near, bad, agent)
    assert drops(ledger) == {"bad_control": len(bad)}
    assert ledger["groups"]["default"]["key"] == "pair"

    with listen(lab, cable.near) as wire:
        wire.send(probe())
        assert is_control(wire.recv(2000), ANSWER)
    agent.wait_for(lambda now: now["groups"]["default"]["key"] == "flow", "the key")
