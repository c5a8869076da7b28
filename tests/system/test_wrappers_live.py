"""Wrappers in a running daemon and agent: loops, tunnel ports, joining and status."""

import pytest

from lab import Cluster, af_packet, drops, frames, pcap
from splitting import OUTSIDER, OWN, erspan, gre
from wiring import SINK, SMALL, datagrams, listen
from wrapping import over_gre, vxlan_on

ROUTER = bytes.fromhex("0200000000aa 0200000000bb")


@pytest.mark.parametrize("tunnels", ["inner", "outer"])
@pytest.mark.parametrize(("near", "far"), [("198.51.100.1", "192.0.2.9"), ("fd00::1", "fd00::9")])
def test_the_daemons_own_vxlan_is_a_loop_wherever_it_comes_back(lab, near, far, tunnels):
    mirror, uplink = (lab.network.cable(name) for name in ("mirror", "uplink"))
    options = ["-s", f"vxlan:{far},mac=02:00:00:00:00:09,src={near},vni=7", "--tunnels", tunnels, SMALL]
    daemon = lab.daemon("-i", 0, "-o", 1, *options, ports=[af_packet(mirror.far), af_packet(uplink.far)])
    (frame,) = datagrams(1, size=600)
    with listen(lab, uplink.near) as wire:
        lab.send(mirror.near, [frame], daemon)
        routed = ROUTER + wire.recv(16384)[12:]
    if ":" in near:
        error = frames.ip(far, near, 58, b"\1\4" + bytes(6) + routed[14:])
    else:
        error = frames.icmp_error(routed, far)
    loops = [routed, frames.tagged(routed, 5), error, *frames.fragments(routed, 256, 1)[::-1]]
    if tunnels == "inner":
        loops += [erspan(routed, *OWN), *frames.fragments(erspan(routed, *OWN), 256, 2)]
    others = [frames.vxlan(frame, near, far, vni=8), frames.vxlan(frame, far, near, vni=7)]
    lab.send(mirror.near, loops + others, daemon)
    ledger = daemon.rest(1 + len(loops) + len(others))
    assert drops(ledger) == {"loop": len(loops)}
    assert ledger["sensors"][0]["delivered"] == 1 + len(others)


@pytest.mark.parametrize(("own", "sensors_used"), [([], 2), (["--tunnel-port=gre=4801"], 1)])
def test_an_agent_adopts_the_tunnel_ports_unless_it_has_its_own(lab, own, sensors_used):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-s", "tap:one,health=off", "-s", "tap:other,health=off", *own, SMALL)
    cluster.start("--tunnel-port=tzsp=4799", "--tunnel-port=vxlan=4800", SMALL)
    agent.process.wait_for_output("probes")
    agent.stats()
    cluster.send([vxlan_on(4800, frame) for frame in datagrams(50)])
    assert sum(entry["delivered"] > 0 for entry in agent.stats()["sensors"]) == sensors_used


@pytest.mark.parametrize("lcores", [1, 3])
def test_one_group_gets_joined_frames_and_another_the_fragments(lab, lcores):
    joined, raw = lab.path("joined.pcap"), lab.path("raw.pcap")
    groups = f"groups:\n  a: {{sensors: ['pcap:{joined}'], decap: true}}\n  b: {{sensors: ['pcap:{raw}']}}\n"
    daemon = lab.daemon(
        "-i", 0, "-c", lab.write("groups.yaml", groups), SMALL, ports=[lab.memif()], lcores=lcores
    )
    inner = datagrams(20, size=1400) + datagrams(20, 20, size=5000)
    *whole, incomplete = (frames.fragments(over_gre(0x6558, frame), 1000, n) for n, frame in enumerate(inner))
    sent = [piece for pieces in whole for piece in pieces] + incomplete[:2]
    ledger = lab.replay(sent, daemon)
    assert drops(ledger) == {"a.joined": len(sent) - 2 - len(whole)}
    assert ledger["unseen"]["left_wrapped"] == 2
    assert sorted(pcap.read(joined)) == sorted(inner[:-1] + incomplete[:2])
    assert sorted(pcap.read(raw)) == sorted(sent)


def test_status_says_what_could_not_be_seen_into(lab):
    daemon = lab.daemon("-i", 0, "-s", SINK, SMALL, ports=[lab.memif()], lcores=3)
    assert "could not see" not in daemon.ctl("status")
    foreign = [gre(frame, *OUTSIDER) for frame in datagrams(20)]
    ledger = lab.replay([frames.ethernet(0x88CC, b"lldp")] * 3 + foreign + datagrams(5), daemon)
    assert ledger["unseen"] == {
        "not_ip": 3,
        "ethertypes": [{"ethertype": "0x88cc", "frames": 3}],
        "foreign_tunnels": 20,
        "tunnel_ends": [{"ends": sorted(OUTSIDER), "frames": 20}],
        "left_wrapped": 0,
    }
    status = daemon.ctl("status")
    assert "EtherType 0x88cc: 3\n" in status
    assert "between 10.99.0.2 and 198.51.100.1: 20\n" in status
