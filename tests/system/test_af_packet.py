"""What DPDK's af_packet driver would lose without a word."""

import signal

from lab import Counter, af_packet, frames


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
