"""The daemon's status counts what was lost after delivery: in an agent, with a dead one, or unread."""

import signal
import struct

import pytest

from lab import Cluster, Counter, af_packet, drops, frames, sensor
from lab.feeds import FeedTcpdump
from wiring import (
    ANSWER,
    READY,
    SINK,
    SMALL,
    Reloadable,
    await_sensor,
    control,
    datagrams,
    disguised_counter,
    listen,
    mac,
    status,
)


def site_with_working_agent(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-s", SINK, SMALL)
    ports = [af_packet(cluster.mirror.far), af_packet(cluster.uplink.far)]
    site = Reloadable(lab, [f"agent:{cluster.cables[0].mac},name=a"], "-i", 0, "-o", 1, ports=ports)
    lab.send(cluster.mirror.near, datagrams(20), site.daemon)
    await_sensor(site.daemon, "a", arrived=20, agent_delivered=20)
    return cluster, agent, site


def test_what_a_dead_agent_was_sent_is_loss_even_after_its_removal(lab):
    cluster, agent, site = site_with_working_agent(lab)
    agent.process.kill()
    lab.send(cluster.mirror.near, datagrams(30), site.daemon)
    await_sensor(site.daemon, "a", state="down", lost=30)
    assert status(site.daemon)["loss"] == 30
    site.reload(["tap:other,health=off"])
    assert status(site.daemon)["loss"] == 30
    assert "Nothing lost" not in site.daemon.ctl("status")


@pytest.mark.parametrize("dies", [False, True])
def test_an_agent_that_is_removed_at_once_loses_its_last_frames_only_if_it_is_dead(lab, dies):
    cluster, agent, site = site_with_working_agent(lab)
    if dies:
        agent.process.kill()
    lab.send(cluster.mirror.near, datagrams(30), site.daemon)
    site.reload(["tap:other,health=off"])
    uptime = site.daemon.stats()["uptime"]
    site.daemon.wait_for(lambda now: now["uptime"] > uptime + 1, "the agent to be retired")
    assert status(site.daemon)["loss"] == (30 if dies else 0)


def test_an_agent_that_was_only_stopped_has_lost_nothing(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-s", SINK, SMALL)
    daemon = cluster.start(SMALL)
    agent.process.signal(signal.SIGSTOP)
    lab.send(cluster.mirror.near, datagrams(30), daemon)
    await_sensor(daemon, "agent0", state="down", lost=30)
    agent.process.signal(signal.SIGCONT)
    await_sensor(daemon, "agent0", state="up", arrived=30, lost=0)


def test_an_agents_drops_and_what_dies_with_it_are_loss_but_its_shunts_are_not(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-r", "r", "--shunt-after=1", "--buffers=6000", SMALL)
    reader = Counter(agent, "r")
    daemon = cluster.start(SMALL)
    cluster.send([frames.udp("10.9.0.1", "10.9.0.2", 1, 2, b"payload")] * 5)
    await_sensor(daemon, "agent0", agent_dropped=4, agent_lost=0)
    assert "Nothing lost" in daemon.ctl("status")

    reader.process.signal(signal.SIGSTOP)
    ledger = lab.send(cluster.mirror.near, datagrams(100) * 70, cluster, read=False)
    dropped = sum(drops(agent.stats()).values()) - 4
    assert dropped > 0
    queued = sensor(agent.stats(), "r")["queued"]
    await_sensor(daemon, "agent0", arrived=ledger["received"], agent_lost=dropped, stranded=queued)
    assert status(daemon)["loss"] == dropped + queued

    daemon.stop()
    daemon.start()
    await_sensor(daemon, "agent0", agent_dropped=dropped + 4, agent_lost=0)
    agent.process.kill()
    await_sensor(daemon, "agent0", agent_lost=queued, stranded=0)


def test_all_drops_of_an_agent_that_does_not_tell_loss_apart_are_loss(lab):
    uplink, agent = lab.network.cable("uplink", 1500), "02:00:00:00:77:01"
    with listen(lab, uplink.near) as wire:
        ports = [lab.memif(), af_packet(uplink.far)]
        daemon = lab.daemon("-i", 0, "-o", 1, "-s", f"agent:{agent},name=a", SMALL, ports=ports)
        session = wire.recv(2000)[18:22]
        for dropped in (100, 107):
            body = session + struct.pack("!QHBxI3Q", 0, 0, READY, 1, 0, 0, dropped)
            wire.send(control(mac(uplink.mac) + mac(agent), ANSWER, body))
    await_sensor(daemon, "a", agent_dropped=107, agent_lost=7)


def test_the_loss_of_an_agent_with_two_inputs_counts_once(lab):
    uplink = lab.network.cable("uplink", 1500)
    inputs = {"east": "02:00:00:00:77:01", "west": "02:00:00:00:77:02"}
    sensors = [f"--sensor=agent:{address},name={name}" for name, address in inputs.items()]
    with listen(lab, uplink.near) as wire:
        daemon = lab.daemon("-i", 0, "-o", 1, *sensors, SMALL, ports=[lab.memif(), af_packet(uplink.far)])
        sessions = {}
        while len(sessions) < len(inputs):
            probe = wire.recv(2000)
            sessions[probe[:6]] = probe[18:22]
        for lost, stranded in [(100, 0), (107, 5)]:
            counts = struct.pack("!QHBxI6Q", 0, 0, READY, 0x4C000001, 0, 0, lost, lost, stranded, stranded)
            for address, session in sessions.items():
                wire.send(control(mac(uplink.mac) + address, ANSWER, session + counts))
    for name in inputs:
        await_sensor(daemon, name, agent_dropped=107)
    assert status(daemon)["loss"] == 7 + 5


def test_frames_in_a_ring_that_is_removed_unread_are_loss(lab):
    site = Reloadable(lab, ["ring:r"], "-i", 0, ports=[lab.memif()])
    lab.generate(site.daemon, "--count=40", read=False)
    site.reload([SINK])
    site.daemon.wait_for(lambda now: now["retired_lost"] == 40, "the loss")
    assert status(site.daemon)["loss"] == 40


def test_a_removed_ring_is_left_to_a_reader_that_the_daemon_does_not_see(lab):
    site = Reloadable(lab, ["ring:r", "ring:other"], "-i", 0, ports=[lab.memif()])
    lab.generate(site.daemon, "--count=6000", read=False)
    waiting = sensor(site.daemon.stats(), "r")["queued"]
    assert waiting > 2000
    # The daemon takes an unknown program to read only the ring that it was run for.
    command = [*disguised_counter(site.daemon, "r"), "--burn", "500us"]
    reader = lab.start(*site.daemon.ctl_command("run", "other", "--", *command))
    reader.wait_for_output("reading")
    site.reload(["ring:other"])
    uptime = site.daemon.stats()["uptime"]
    site.daemon.wait_for(lambda now: now["uptime"] > uptime + 1, "the ring to be retired")
    site.daemon.wait_for(lambda now: now["stranded"] == sensor(now, "other")["stranded"], "an empty ring")
    assert f"ring r: {waiting} packets" in reader.stop()


def start_reader(daemon, kind):
    return Counter(daemon, "r") if kind == "ring" else FeedTcpdump(daemon.lab, daemon.control, "r")


@pytest.mark.needs("tcpdump")
@pytest.mark.parametrize("kind", ["ring", "feed"])
def test_frames_that_wait_for_a_missing_reader_are_loss_until_one_reads_them(lab, kind):
    daemon = lab.daemon("-i", 0, "-s", f"{kind}:r", SMALL, ports=[lab.memif()])
    lab.generate(daemon, "--count=40", read=False)
    assert status(daemon)["loss"] == 40
    assert "40 frames wait for a reader that is down" in daemon.ctl("status")
    start_reader(daemon, kind)
    daemon.rest()
    assert "Nothing lost" in daemon.ctl("status")


@pytest.mark.needs("tcpdump")
@pytest.mark.parametrize("kind", ["ring", "feed"])
def test_what_a_stopped_reader_has_not_read_stays_loss_after_its_removal(lab, kind):
    site = Reloadable(lab, [f"{kind}:r"], "-i", 0, ports=[lab.memif()])
    reader = start_reader(site.daemon, kind)
    site.daemon.wait_for_state("up")
    reader.process.signal(signal.SIGSTOP)
    lab.generate(site.daemon, "--count=40", read=False)
    await_sensor(site.daemon, "r", state="down", stranded=40)
    site.reload([SINK])
    assert status(site.daemon)["loss"] == 40
    reader.process.kill()
    site.daemon.wait_for(lambda now: (now["retired_lost"], now["stranded"]) == (40, 0), "the loss")


def test_what_a_killed_reader_held_is_loss(lab):
    daemon = lab.daemon("-i", 0, "-s", "ring:r", SMALL, ports=[lab.memif()])
    reader = Counter(daemon, "r", options=["--burn", "1s"])
    lab.generate(daemon, "--count=40", read=False)
    daemon.wait_for(lambda now: sensor(now, "r")["queued"] < 40, "a frame to be taken")
    reader.process.kill()
    entry = await_sensor(daemon, "r", state="down", reclaimed=1, lost=1)
    assert status(daemon)["loss"] == 1 + entry["queued"]


def test_what_waits_for_a_dead_reader_behind_a_ready_agent_is_loss(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-r", "r", "-s", SINK, "--optional", SMALL)
    daemon = cluster.start(SMALL)
    lab.send(cluster.mirror.near, datagrams(30), cluster, read=False)
    await_sensor(daemon, "agent0", state="up", stranded=30)
    assert status(daemon)["loss"] == 30
    Counter(agent, "r")
    await_sensor(daemon, "agent0", stranded=0, agent_lost=0)


@pytest.mark.parametrize("rx_lcores", [1, 2])
def test_one_port_of_a_daemon_feeds_two_inputs_of_one_agent(lab, rx_lcores):
    cluster = Cluster(lab)
    cluster.cables = [lab.network.cable(name, cluster.mtu, cluster.bridge) for name in ("east", "west")]
    inputs = ["-i", "east", "-i", "west", "--mode=parallel"]
    agent = lab.agent(*inputs, "-s", SINK, SMALL, ports=[], lcores=rx_lcores)
    daemon = cluster.start(SMALL)
    # The long ones go in pieces.
    traffic = [frames.udp(*frames.hosts(n), 4000, 5000, bytes(n % 2 * 3000)) for n in range(200)]
    for _ in range(3):
        ledger = lab.send(cluster.mirror.near, traffic, daemon, window=64)
        for name in ("east", "west"):
            assert sensor(ledger, name)["delivered"]
            await_sensor(daemon, name, state="up", arrived=sensor(ledger, name)["delivered"], lost=0)
    assert agent.process.output().count("probes this agent") == 2
    assert "Nothing lost" in daemon.ctl("status")


def test_status_names_the_sensors_whose_own_loss_it_cannot_count(lab):
    hiding = {
        "tapped": "tap:sink,health=off",
        "tunnel": "vxlan:192.0.2.9,mac=02:00:00:00:01:03,src=192.0.2.1",
        "plain": "port:2",
        "mute": "agent:02:00:00:00:01:01,health=off",
    }
    counted = ["agent:02:00:00:00:01:02", "feed:f", "ring:r,health=off", f"pcap:{lab.path('a.pcap')}"]
    sensors = [
        f"--sensor={text}" for text in counted + [f"{text},name={name}" for name, text in hiding.items()]
    ]
    ports = [f"net_null{number},no-rx=1" for number in range(3)]
    daemon = lab.daemon("-i", 0, "-o", 1, *sensors, SMALL, ports=ports)
    summary, line = daemon.ctl("status").splitlines()[1:3]
    assert summary == "Nothing lost, 0 received"
    assert set(line.removeprefix("Not counted here: what is dropped inside ").split(", ")) == hiding.keys()
