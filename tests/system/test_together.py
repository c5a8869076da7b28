"""In the running daemon and agent, no tunnel, fragment or error leaves its conversation's sensor."""

import random
import re
from pathlib import Path

from lab import Cluster, Counter, af_packet, drops, frames
from rings import Rings

WORKERS = {
    "parallel": ("--mode=parallel",),
    "pipeline": ("--mode=pipeline", "--rx-lcores=1", "--tx-lcores=1"),
}
LCORES = {"parallel": 4, "pipeline": 6}
SITE_TUNNEL = ("192.168.0.1", "192.168.0.2")


def four_workers(lab, mode, *options, ports):
    inputs = [f"--input={number}" for number in range(len(ports))]
    return lab.daemon(*inputs, *WORKERS[mode], *options, ports=ports, lcores=LCORES[mode])


def assert_families_are_whole(shares, families):
    """Every frame arrived once, each family on one sensor, and every sensor got some."""
    assert sorted(frame for share in shares for frame in share) == sorted(f for one in families for f in one)
    place = {frame: number for number, share in enumerate(shares) for frame in share}
    assert [one for one in families if len({place[frame] for frame in one}) > 1] == []
    assert all(shares)


def test_one_rule_sees_through_tags_and_own_tunnels_but_not_an_outsiders(lab):
    mirror = lab.network.cable("mirror")
    rules = lab.write("drop.rules", "drop host 10.0.0.7 proto udp port 873\n")
    daemon = lab.daemon("-i", 0, "-s", "ring:r", "--rules", rules, ports=[af_packet(mirror.far)])
    counter = Counter(daemon, "r", write=True)
    frame = frames.udp("10.0.0.7", "10.0.0.8", 4000, 873)
    own = [frame, frames.tagged(frame, 0), frames.tagged(frame, 5, 6), frames.vxlan(frame, *SITE_TUNNEL)]
    foreign = [
        frames.vxlan(frame, "198.51.100.1", "192.168.0.2"),
        frames.vxlan(frame, "192.168.0.2", "198.51.100.1"),
    ]
    assert drops(lab.send(mirror.near, own + foreign + own, daemon)) == {"rule": 8}
    assert counter.frames() == foreign


def test_directions_on_two_ports_one_tunnelled_are_one_entry_on_one_sensor(lab, mode):
    legs = [lab.network.cable(name) for name in ("there", "back")]
    daemon = four_workers(
        lab, mode, "-s", "ring:r,count=4", "--key=flow", ports=[af_packet(leg.far) for leg in legs]
    )
    rings = Rings(daemon, 4)
    families = []
    for number in range(40):
        client, server = frames.hosts(number)
        there = [frames.tcp(client, server, 4000, 80, b"question", seq=seq) for seq in (1, 9)]
        back = [
            frames.vxlan(frames.tcp(server, client, 80, 4000, b"an answer", seq=seq), *SITE_TUNNEL)
            for seq in (1, 10)
        ]
        lab.send(legs[number % 2].near, there, daemon)
        lab.send(legs[1 - number % 2].near, back, daemon)
        families.append(there + back)
        if number == 0:
            daemon.wait_for(lambda ledger: ledger["flows"]["active"] == 1, "one entry")
    ledger = daemon.wait_for(lambda ledger: ledger["flows"]["active"] == 40, "an entry for each")
    assert ledger["flows"]["created"] == 40
    assert_families_are_whole(rings.frames(), families)


def broken_up_families():
    """Connections between few hosts, so that only their ports tell where a fragment or an error belongs."""
    rng = random.Random(1)
    families = []
    for number in range(120):
        client, server = frames.hosts(number % 3)
        if number % 4 == 3:
            client, server = f"fd00::{client}", f"fd00::{server}"
        question = frames.udp(client, server, 20000 + number, 5000, rng.randbytes(30))
        answer = frames.udp(server, client, 5000, 20000 + number, rng.randbytes(3000))
        if number % 4 == 1:
            answer = frames.vxlan(answer, *SITE_TUNNEL)
        family = [question, *frames.fragments(answer, 1000, number)]
        if number % 4 != 3:
            family.append(frames.icmp_error(question, "192.0.2.1"))
        rng.shuffle(family)
        families.append(family)
    return families


def test_fragments_in_any_order_and_icmp_errors_follow_their_connection(lab, mode):
    daemon = four_workers(lab, mode, "-s", "ring:r,count=4", "--key=flow", ports=[lab.memif()])
    rings = Rings(daemon, 4)
    families = broken_up_families()
    ledger = lab.replay([frame for family in families for frame in family], daemon)
    assert ledger["fragments"]["held"] > 0
    assert ledger["fragments"]["unmatched"] == 0
    assert_families_are_whole(rings.frames(), families)


def test_they_do_so_through_agents_too(lab, mode):
    cluster = Cluster(lab)
    agents = [cluster.add_agent("-s", "ring:r,count=2", "--mode", mode, lcores=lcores) for lcores in (3, 4)]
    rings = [Rings(agent, 2) for agent in agents]
    cluster.start("--key=flow", "--mode", mode, lcores=4, mirror=lab.memif())
    families = broken_up_families()
    lab.replay([frame for family in families for frame in family], cluster)
    assert_families_are_whole([share for one in rings for share in one.frames()], families)


def memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return sum(map(int, re.findall(r"^(?:RssAnon|HugetlbPages):\s+(\d+) kB", status, re.MULTILINE)))


def test_a_flood_of_lone_fragments_neither_grows_memory_nor_holds_up_others(lab):
    # The connection table takes its memory as it fills, so this one is full from the first part on.
    options = "-s", "ring:r", "--key=flow", "--flows=1k"
    daemon = lab.daemon("-i", 0, "-i", 1, *options, ports=[lab.memif(0), lab.memif(1)])
    counter = Counter(daemon, "r", write=True)
    traffic = []
    for number in range(20_000):
        client, server = frames.hosts(number)
        traffic.append(frames.ip(client, server, frames.UDP, bytes(8), ident=number, fragment=100))
        if number % 10 == 0:
            traffic.append(frames.udp(client, server, 4000, 5000))
    lab.replay(traffic[:3000], daemon, memif=0)
    before = memory(daemon.process)
    ledger = lab.replay(traffic[3000:], daemon, memif=1)
    assert memory(daemon.process) - before < 1024
    assert not drops(ledger)
    assert ledger["fragments"]["unmatched"] == 20_000

    arrived = counter.frames()
    assert sorted(arrived) == sorted(traffic)
    # No whole frame waited: none came out behind a frame that went in after it.
    order = {frame: number for number, frame in enumerate(traffic)}
    latest = -1
    for frame in arrived:
        latest = max(latest, order[frame])
        assert frame[20:22] != b"\0\0" or order[frame] == latest


def test_a_hundred_reloads_under_traffic_lose_nothing_that_the_rules_pass(lab, mode):
    rules = lab.write("drop.rules", "drop proto udp\n")
    daemon = four_workers(lab, mode, "-s", "ring:r,count=2", "--rules", rules, ports=[lab.memif()])
    counter = Counter(daemon, "r0", "r1", write=True)
    generator = lab.generator("--flows=80", "--rate=20kpps")
    for number in range(100):
        received = daemon.stats()["received"]
        daemon.wait_for(lambda ledger, past=received: ledger["received"] > past, "more traffic")
        rules.write_text(
            "".join(f"drop host 192.0.2.{host}\n" for host in range(number)) + "drop proto udp\n"
        )
        assert daemon.request("reload")["rules"] == number + 1
    sent = lab.halt(generator)
    ledger = daemon.rest(sent)
    # The generator's connections take turns, and the last two in every eight are UDP.
    udp = sum(number % 8 >= 6 for number in range(sent))
    assert (ledger["received"], drops(ledger), ledger["reloads"]) == (
        sent,
        {"rule": udp},
        {"done": 100, "failed": 0},
    )
    arrived = counter.frames()
    assert len(set(arrived)) == len(arrived) == sent - udp
    assert {frames.endpoints(frame).protocol for frame in arrived} == {frames.TCP}


def test_a_reload_gives_back_the_memory_in_which_it_compiled(lab):
    rules = lab.write("rules", "".join(f"drop host 10.0.0.{number}\n" for number in range(20)))
    daemon = lab.daemon("-i", 0, "-s", "ring:r", "--rules", rules, ports=[lab.memif()])
    before = memory(daemon.process)
    for _ in range(3):
        daemon.ctl("reload")
    # rte_acl takes its scratch memory in blocks of 8 MB.
    assert memory(daemon.process) < before + 6000
