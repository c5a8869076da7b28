"""Frames that are too long for the sensor network."""

import random

from lab import Cluster, Counter, af_packet, drops, frames, pcap, sensor
from wiring import PIECE, SMALL, Patch, await_sensor, is_control, listen

LOCAL_ETHERTYPE = b"\x88\xb5"


def of_lengths(lengths):
    chance = random.Random(1)
    return [frames.MACS + LOCAL_ETHERTYPE + chance.randbytes(length - 14) for length in lengths]


def test_every_length_crosses_a_1500_byte_bridge_in_order(lab, mode):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-r", "r", SMALL)
    counter = Counter(agent, "r", write=True)
    cluster.start("--mode", mode, SMALL, lcores=3)
    traffic = of_lengths(range(14, 9217))
    assert drops(cluster.send(traffic + of_lengths([9217, 9400]))) == {"oversize": 2}
    assert not drops(agent.stats())
    assert counter.frames() == traffic


def test_the_mtu_is_found_and_found_again_when_it_shrinks(lab):
    cluster = Cluster(lab, mtu=9000)
    capture = lab.path("agent.pcap")
    cluster.add_agent("-s", f"pcap:{capture}", SMALL)
    daemon = cluster.start(SMALL)
    cable, sent = cluster.cables[0], []
    for mtu in (9000, 4000, 1500):
        lab.network.ip(f"link set dev {cable.near} mtu {mtu}", f"link set dev {cable.far} mtu {mtu}")
        # Linux lets four bytes more through, for a VLAN tag.
        daemon.wait_for(lambda now, mtu=mtu: mtu <= sensor(now, "agent0")["mtu"] <= mtu + 4, f"MTU {mtu}")
        sent += of_lengths([*range(mtu - 20, mtu + 20), 9216])
        with listen(lab, cable.near) as wire:
            cluster.send(sent[-41:])
            while sent[-41] not in wire.recv(16384):
                continue
    assert pcap.read(capture) == sent


def test_a_fixed_mtu_is_kept_to(lab):
    cluster = Cluster(lab, mtu=9000)
    capture = lab.path("agent.pcap")
    cluster.add_agent("-s", f"pcap:{capture}", SMALL)
    traffic = of_lengths([60, 600, 601, 1514, 9216, 61])
    with listen(lab, cluster.uplink.near) as wire:
        cluster.start(SMALL, sensor_options=",mtu=600")
        cluster.send(traffic)
        while traffic[-1] not in (frame := wire.recv(16384)):
            assert len(frame) <= 614
    assert pcap.read(capture) == traffic


def test_lost_pieces_cost_one_counted_frame_each(lab):
    mirror = lab.network.cable("mirror")
    uplink, downlink = (lab.network.cable(name, 1500) for name in ("uplink", "downlink"))
    capture = lab.path("agent.pcap")
    traffic = of_lengths([5000] * 10)
    # By frame, which of its four pieces are lost. Nothing follows the last.
    losses = {1: [0], 3: [1], 4: [3], 5: [0, 2], 9: [3]}

    def loses(frame):
        number, offset = (int.from_bytes(frame[at : at + 2], "big") for at in (20, 22))
        return is_control(frame, PIECE) and offset // 1400 in losses.get(number, [])

    with Patch(lab, uplink.near, downlink.near) as patch:
        patch.loses = loses
        agent = lab.agent("-i", 0, "-s", f"pcap:{capture}", SMALL, ports=[af_packet(downlink.far)])
        ports = [af_packet(mirror.far), af_packet(uplink.far)]
        daemon = lab.daemon("-i", 0, "-o", 1, "-s", f"agent:{downlink.mac},name=a", SMALL, ports=ports)
        lab.send(mirror.near, traffic, daemon)
        assert drops(agent.rest(10)) == {"incomplete": 5}
        await_sensor(daemon, "a", sent=10, arrived=5, lost=5)
    assert pcap.read(capture) == [frame for number, frame in enumerate(traffic) if number not in losses]
    agent.wait_for(lambda now: not now["buffers"]["jumbo_in_use"], "the buffers to come back")
