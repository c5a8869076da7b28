"""headgatectl ports, and the count of frames that change lcores. tests/vm/nics has them on NICs' drivers."""

import json

from lab import drops, frames


def test_ports_tells_how_each_port_was_set_up(lab):
    daemon = lab.daemon("-i", "0,mtu=1500", "-s", "ring:r", ports=[lab.memif()])
    (port,) = json.loads(daemon.ctl("ports", "--json"))["ports"]
    assert (port["use"], port["driver"], port["rx"]["queues"]) == ("input", "net_memif", 1)
    assert (port["rss"], port["errors"], port["notices"]) == ({"hash": "off", "tunnels": []}, {}, [])
    lines = [" ".join(line.split()) for line in daemon.ctl("ports").splitlines()]
    assert "on DPDK 2" in lines[0]
    assert {"driver net_memif", "RX queues 1 of 4,096 frames, in plain buffers", "errors none"} <= set(lines)


def test_frames_that_arrive_on_another_lcore_than_their_owner_are_counted(lab, mode):
    capture = f"pcap:{lab.folder / 'all.pcap'}"
    daemon = lab.daemon("-i", 0, "-s", capture, "--mode", mode, ports=[lab.memif()], lcores=3)
    lab.replay([frames.udp(*frames.hosts(number), 1000, 7) for number in range(900)], daemon)
    ledger = daemon.rest(900)
    assert not drops(ledger)
    first, *others = ledger["lcores"]
    assert [lcore["received"] for lcore in ledger["lcores"]] == [900, 0, 0]
    if mode == "pipeline":
        assert ledger["handed_over"] == 0
    else:
        assert 500 < ledger["handed_over"] == first["handed_over"] < 700
        assert all(lcore["packets"] and not lcore["handed_over"] for lcore in others)
