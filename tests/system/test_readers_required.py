"""A sensor is up only while something reads it, and each tool sees all the traffic."""

import json
import socket

import pytest

from lab import Cluster, Counter, Suricata, af_packet, frames, pcap, samples, sensor
from lab.survey import Survey
from wiring import SINK, SMALL, Reloadable, await_sensor, datagrams, listen, mac, status

OLD = range(90)


def test_sensors_of_several_kinds_each_see_everything(lab):
    sensors = ["-s", "ring:r,count=2", "-s", "pcap:all.pcap", "-s", "ring:other,group=other"]
    daemon = lab.daemon("-i", 0, *sensors, SMALL, ports=[lab.memif()])
    counter = Counter(daemon, "r0", "r1", "other")
    daemon.wait_for_state("up")
    assert [*lab.replay(datagrams(200), daemon)["groups"]] == ["ring", "pcap", "other"]
    read = {ring: totals.packets for ring, totals in counter.finish().items()}
    assert read["r0"] + read["r1"] == read["other"] == len(pcap.read(lab.folder / "all.pcap")) == 200


@pytest.mark.parametrize("added", ["ring:x", "suricata:x", "tap:x", "agent:02:00:00:00:77:01"])
def test_an_added_sensor_that_nothing_reads_gets_no_frame(lab, added):
    mirror = lab.network.cable("mirror")
    survey = Survey(lab, [mirror.near])
    first = survey.sensor("first")
    site = Reloadable(lab, [first], "-i", 0, "-o", 1, ports=[af_packet(mirror.far), "net_null0,no-rx=1"])
    site.file.write_text(json.dumps({"sensors": [first, f"{added},name=added,group=default"]}))
    reload = lab.start(*site.daemon.ctl_command("reload"))
    site.daemon.wait_for(lambda now: len(now["sensors"]) == 2, "the new sensor")
    assert set(survey.ask(OLD).values()) == {"first"}
    reload.succeed()
    assert "sensor added is down" in site.daemon.process.output()


def test_an_added_agent_has_its_share_once_the_reload_has_answered(lab):
    cluster = Cluster(lab)
    survey = Survey(lab, [cluster.mirror.near])
    cluster.add_agent("-s", survey.sensor("remote"), SMALL)
    local = survey.sensor("local")
    ports = [af_packet(cluster.mirror.far), af_packet(cluster.uplink.far)]
    site = Reloadable(lab, [local], "-i", 0, "-o", 1, ports=ports)
    site.reload([local, f"agent:{cluster.cables[0].mac}"])
    assert set(survey.ask(OLD).values()) == {"local", "remote"}


def test_a_ring_is_down_when_its_reader_ends_even_without_traffic(lab):
    daemon = lab.daemon("-i", 0, "-s", "ring:r,count=2", SMALL, ports=[lab.memif()])
    reader = Counter(daemon, "r0")
    assert sensor(daemon.wait_for_state("up", "r0"), "r1")["state"] == "down"
    reader.process.kill()
    daemon.wait_for_state("down")


def test_a_tap_is_up_while_a_socket_listens_and_what_none_heard_is_loss(lab):
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", 0, "-s", "tap:one", "-s", "tap:other", SMALL, ports=[af_packet(mirror.far)])
    with lab.network.socket("other"), listen(lab, "one"):
        daemon.wait_for_state("up", "one")
        ledger = lab.send(mirror.near, datagrams(100), daemon)
        assert [(entry["state"], entry["delivered"]) for entry in ledger["sensors"]] == [
            ("up", 100),
            ("down", 0),
        ]
        assert status(daemon)["loss"] == 0
    daemon.wait_for_state("down")
    lab.send(mirror.near, datagrams(30), daemon)
    daemon.wait_for(lambda now: sum(entry["lost"] for entry in now["sensors"]) == 30, "the loss")
    assert status(daemon)["loss"] == 30


@pytest.mark.parametrize("optional", [False, True])
def test_an_agent_needs_a_reader_in_each_group_that_is_not_optional(lab, optional):
    cluster = Cluster(lab)
    groups = {"ids": {"sensors": "ring:ids"}, "flows": {"sensors": "ring:probe", "optional": optional}}
    agent = cluster.add_agent("-c", lab.write("agent.yaml", json.dumps({"groups": groups})), SMALL)
    ids, probe = Counter(agent, "ids"), Counter(agent, "probe")
    daemon = cluster.start(SMALL)
    probe.process.kill()
    agent.wait_for_state("down", "probe")
    # Once the daemon knows of these frames, it has had an answer from after the reader's end.
    lab.send(cluster.mirror.near, datagrams(5), daemon)
    await_sensor(daemon, "agent0", arrived=5, state="up" if optional else "down")

    Counter(agent, "probe")
    daemon.wait_for_state("up")
    ids.process.kill()
    daemon.wait_for_state("down")


@pytest.mark.needs("suricata")
def test_a_reload_adds_threads_which_are_down_until_suricata_has_them(lab):
    rules, traffic = lab.write("leak.rules", samples.RULES), frames.interleave(samples.leaks(40))
    site = Reloadable(lab, ["suricata:ids,threads=1"], "-i", 0, ports=[lab.memif()])
    suricata = Suricata(site.daemon, "ids", rules)
    site.daemon.wait_for_state("up")
    site.reload(["suricata:ids,threads=2"])
    assert [entry["state"] for entry in site.daemon.stats()["sensors"]] == ["up", "down"]
    assert "ids/1 is down: Suricata has no thread for it" in site.daemon.process.output()
    suricata.finish()
    suricata = Suricata(site.daemon, "ids", rules)
    site.daemon.wait_for_state("up")
    assert all(entry["delivered"] for entry in lab.replay(traffic, site.daemon)["sensors"])
    assert len(suricata.finish()) == 40


def test_nothing_on_a_tap_reaches_the_hosts_services(lab):
    daemon = lab.daemon("-i", 0, "-s", SINK, SMALL, ports=[lab.memif()])
    cable = lab.network.cable("ordinary")
    lab.network.ip("address add 192.0.2.1/24 dev lo")
    own = mac(lab.network.ip("link show dev sink").split("link/ether ")[1][:17])

    def datagram(to, source, target, text=b"mirrored"):
        return to + frames.udp(source, target, 68, 5140, text)[6:]

    everyone, all_hosts = b"\xff" * 6, mac("01:00:5e:00:00:01")
    traffic = [
        datagram(to, source, target)
        for to, target in ((everyone, "255.255.255.255"), (all_hosts, "224.0.0.1"), (own, "192.0.2.1"))
        for source in ("0.0.0.0", "10.0.0.1")
    ]
    traffic += [frames.tagged(frame, 0) for frame in traffic]
    with lab.network.entered():
        service = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with service, listen(lab, "sink") as reader, lab.network.socket(cable.near) as ordinary:
        service.bind(("", 5140))
        service.settimeout(reader.gettimeout())
        lab.replay(traffic, daemon)
        assert all(b"mirrored" in reader.recv(2000) for _ in traffic)
        ordinary.send(datagram(everyone, "0.0.0.0", "255.255.255.255", b"real"))
        assert service.recv(99) == b"real"
