"""The daemon's status counts what was lost after delivery: in an agent, with a dead one, or unread."""

import signal
import struct

from lab import Cluster, Counter, af_packet, drops, frames, sensor
from wiring import (
    ANSWER,
    READY,
    SINK,
    SMALL,
    Reloadable,
    await_sensor,
    control,
    datagrams,
    listen,
    mac,
    status,
)


def test_what_a_dead_agent_was_sent_is_loss_even_after_its_removal(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-s", SINK, SMALL)
    ports = [af_packet(cluster.mirror.far), af_packet(cluster.uplink.far)]
    site = Reloadable(lab, [f"agent:{cluster.cables[0].mac},name=a"], "-i", 0, "-o", 1, ports=ports)
    lab.send(cluster.mirror.near, datagrams(20), site.daemon)
    await_sensor(site.daemon, "a", arrived=20, agent_delivered=20)
    agent.process.kill()
    lab.send(cluster.mirror.near, datagrams(30), site.daemon)
    await_sensor(site.daemon, "a", state="down", lost=30)
    assert status(site.daemon)["loss"] == 30
    site.reload(["tap:other,health=off"])
    assert status(site.daemon)["loss"] == 30
    assert "Nothing lost" not in site.daemon.ctl("status")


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
    await_sensor(daemon, "agent0", arrived=ledger["received"], agent_lost=dropped)
    assert status(daemon)["loss"] == dropped

    queued = sensor(agent.stats(), "r")["queued"]
    daemon.stop()
    daemon.start()
    await_sensor(daemon, "agent0", agent_dropped=dropped + 4, agent_lost=0)
    agent.process.kill()
    await_sensor(daemon, "agent0", agent_lost=queued)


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


def test_frames_in_a_ring_that_is_removed_unread_are_loss(lab):
    site = Reloadable(lab, ["ring:r"], "-i", 0, ports=[lab.memif()])
    lab.generate(site.daemon, "--count=40", read=False)
    site.reload([SINK])
    site.daemon.wait_for(lambda now: now["retired_lost"] == 40, "the loss")
    assert status(site.daemon)["loss"] == 40
