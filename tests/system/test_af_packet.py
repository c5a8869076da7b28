"""What DPDK's af_packet driver would lose without a word."""

import signal
import socket
from pathlib import Path

from lab import Counter, af_packet, frames, program, wait_until


def test_ipv4_fragments_arrive_as_they_were_sent(lab):
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", 0, "-s", "ring:r", ports=[af_packet(mirror.far)])
    counter = Counter(daemon, "r", write=True)
    datagram = frames.udp("10.0.0.1", "10.0.0.2", 1, 2, bytes(4000))
    traffic = frames.fragments(datagram, 1480, 1) + frames.fragments(datagram, 1480, 2)[:2]
    lab.send(mirror.near, traffic, daemon)
    assert counter.frames() == traffic


def test_what_overflows_its_ring_is_missed(lab):
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", 0, "-s", "ring:r", ports=[af_packet(mirror.far, frames=512)])
    daemon.process.signal(signal.SIGSTOP)
    with lab.network.socket(mirror.near) as link:
        for _ in range(5000):
            link.send(frames.udp("10.0.0.1", "10.0.0.2", 1, 2))
    daemon.process.signal(signal.SIGCONT)
    ledger = daemon.wait_for(lambda ledger: ledger["received"] + ledger["missed"] == 5000, "every frame")
    assert ledger["missed"] == ledger["inputs"][0]["missed"] > 0


def test_each_frame_comes_once_from_a_port_with_several_queues(lab, mode):
    mirror = lab.network.cable("mirror")
    ports = [f"{af_packet(mirror.far)},qpairs=3"]
    daemon = lab.daemon("-i", 0, "-s", "ring:r", "--mode", mode, ports=ports, lcores=4)
    counter = Counter(daemon, "r", write=True)
    traffic = [frames.udp(*frames.hosts(number), 1, 2) for number in range(200)]
    lab.send(mirror.near, traffic, daemon)
    assert sorted(counter.frames()) == sorted(traffic)


def test_it_starts_although_the_drivers_fanout_group_is_taken(lab):
    sol_packet, packet_fanout = 263, 18
    mirror = lab.network.cable("mirror")
    command = [program("headgate"), *lab.eal(lcores="0-1", ports=[af_packet(mirror.far)])]
    daemon = lab.start("sh", "-c", 'kill -STOP $$; exec "$@"', "sh", *command, "--", "-i", 0, "-s", "ring:r")
    wait_until(lambda: "(sh) T" in Path(f"/proc/{daemon.pid}/stat").read_text(), "the shell to stop")
    with lab.network.entered():
        group = (daemon.pid ^ socket.if_nametoindex(mirror.far)) & 0xFFFF
    with lab.network.socket(mirror.near, receive=True) as rival:
        rival.setsockopt(sol_packet, packet_fanout, group)
        daemon.signal(signal.SIGCONT)
        daemon.wait_for_output("forwarding")
