"""The daemon's main job: placement, rules, loop protection and a full table."""

import pytest

from lab import Cluster, Counter, af_packet, drops, frames, sensor
from rings import Rings, assert_whole
from wiring import conversations

# Forwarding lcores, queues of the input, and options.
LAYOUTS = [
    (1, 1, "--mode=parallel"),
    (2, 2, "--mode=parallel"),
    (5, 1, "--mode=parallel"),
    (3, 1, "--mode=pipeline"),
    (4, 1, "--mode=pipeline"),
    (7, 2, "--mode=pipeline --rx-lcores=2 --tx-lcores=2"),
]


def test_every_layout_delivers_the_same_frames_to_the_same_sensors(lab):
    traffic = frames.interleave(conversations(400))
    results = []
    for number, (lcores, queues, options) in enumerate(LAYOUTS):
        mirror = lab.network.cable(f"mirror{number}")
        port = f"{af_packet(mirror.far)},qpairs={queues}"
        daemon = lab.daemon("-i", 0, "-s", "ring:r,count=4", *options.split(), ports=[port], lcores=lcores)
        rings = Rings(daemon, 4)
        ledger = lab.send(mirror.near, traffic, daemon)
        shares = rings.frames()
        daemon.stop()
        assert len(ledger["lcores"]) == lcores
        assert not drops(ledger)
        assert [(entry["delivered"], entry["bytes"]) for entry in ledger["sensors"]] == [
            (len(share), sum(map(len, share))) for share in shares
        ]
        assert_whole(shares, traffic)
        results.append(list(map(frames.by_connection, shares)))
    assert all(result == results[0] for result in results)


def test_four_agents_with_four_rings_each_load_all_sixteen_evenly(lab):
    cluster = Cluster(lab)
    agents = [cluster.add_agent("-s", "ring:r,count=4", "--flows=64k") for _ in range(4)]
    counters = [Counter(agent, "r0", "r1", "r2", "r3") for agent in agents]
    cluster.start()
    cluster.send([frames.udp(*frames.hosts(number), 4000, 5000) for number in range(16_000)])
    loads = [totals.packets for counter in counters for totals in counter.finish().values()]
    assert len(loads) == 16
    assert sum(loads) == 16_000
    # Four standard deviations.
    assert all(abs(load - 1000) <= 122 for load in loads), loads


def test_sixteen_rules_drop_exactly_four_fifths_of_200_000_frames(lab):
    rules = [f"drop from 10.0.0.{host} to any dport 1001-1002" for host in range(1, 15)]
    rules += ["@10.0.0.0/28 0.0.0.0/0 0 : 65535 1003 : 1003 17/0xff", "drop port 1004"]
    kinds = [frames.udp(f"10.0.0.{n % 14 + 1}", "172.16.0.1", 4000, 1000 + n % 5) for n in range(70)]
    traffic = [kinds[number % 70] for number in range(200_000)]

    cluster = Cluster(lab)
    counter = Counter(cluster.add_agent("-r", "r"), "r", write=True)
    daemon = cluster.start("--rules", lab.write("drop.rules", "\n".join(rules)))
    ledger = lab.send(cluster.mirror.near, traffic, cluster, window=2000)
    assert drops(ledger) == {"rule": 160_000}
    assert sensor(ledger, "agent0")["delivered"] == 40_000
    assert sorted(counter.frames()) == sorted(traffic[::5])
    hits = [rule["hits"] for rule in daemon.request("rules")["rules"]]
    assert (sum(hits[:14]), hits[14:]) == (80_000, [40_000, 40_000])


@pytest.mark.parametrize("ethertype", [0xF1F0, 0x88B5])
def test_own_frames_on_a_mirror_input_are_dropped_as_loop(lab, ethertype):
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", 0, "-s", "ring:r", f"--ethertype={ethertype:#x}", ports=[af_packet(mirror.far)])
    counter = Counter(daemon, "r", write=True)
    inner = frames.udp("10.0.0.1", "10.0.0.2", 4000, 5000)
    own = [frames.ethernet(ethertype + step, inner) for step in (0, 1)]
    own += [frames.tagged(frame, 7) for frame in own]
    others = [frames.ethernet(ethertype + step, inner) for step in (-1, 2)] + [inner]
    assert drops(lab.send(mirror.near, own + others, daemon)) == {"loop": 4}
    assert counter.frames() == others


def test_an_output_that_is_mirrored_back_does_not_multiply_frames(lab, mode):
    hub = lab.network.bridge()
    mirror, uplink, host = (lab.network.cable(name, bridge=hub) for name in ("mirror", "uplink", "host"))
    # The bridge floods to every port what is sent to an agent that it has never heard.
    agent = "agent:02:00:00:00:99:99,health=off"
    ports = [af_packet(mirror.far), af_packet(uplink.far)]
    daemon = lab.daemon("-i", 0, "-o", 1, "-s", agent, "--mode", mode, ports=ports, lcores=3)
    with lab.network.socket(host.far) as link:
        for number in range(100):
            link.send(frames.udp(*frames.hosts(number), 4000, 5000))
    ledger = daemon.rest(200)
    assert (ledger["received"], drops(ledger)) == (200, {"loop": 100})


def test_a_full_flow_table_costs_no_packet_and_splits_no_connection(lab, mode):
    mirror = lab.network.cable("mirror")
    options = ["-i", 0, "-s", "ring:r,count=3", "--flows=1024", "--mode", mode]
    daemon = lab.daemon(*options, ports=[af_packet(mirror.far)], lcores=4)
    rings = Rings(daemon, 3)
    count = 3 * daemon.stats()["flows"]["capacity"]
    connections = conversations(count)
    # All are open and established before the first one closes.
    traffic = [frame for one in connections for frame in one[:5]]
    traffic += frames.interleave(one[5:] for one in connections)
    ledger = lab.send(mirror.near, traffic, daemon)
    assert not drops(ledger)
    assert ledger["flows"]["untracked"] > 0
    assert ledger["flows"]["active"] <= ledger["flows"]["capacity"]
    assert_whole(rings.frames(), traffic)


@pytest.mark.parametrize("inputs", [1, 2])
def test_an_agent_reads_its_inputs_on_several_lcores(lab, inputs):
    """Two daemons send to an input each, or through a switch to the same one."""
    if inputs == 2:
        links = [lab.network.cable(f"link{number}") for number in range(2)]
        outputs = [link.near for link in links]
    else:
        lab.network.bridge()
        links = [lab.network.cable("link", 1500, "switch")] * 2
        # Their MAC addresses end in 2 and 3.
        outputs = [lab.network.cable(f"output{number}", 1500, "switch").far for number in range(2)]
    options = [f"--input={link.far}" for link in links[:inputs]]
    agent = lab.agent(*options, "-s", "ring:r,count=2", "--rx-lcores=2", ports=[], lcores=5)
    rings = Rings(agent, 2)
    everything = []
    for number, (link, output) in enumerate(zip(links, outputs, strict=True)):
        mirror = lab.network.cable(f"mirror{number}")
        daemon = lab.daemon("-i", mirror.far, "-o", output, "-s", f"agent:{link.mac}", ports=[])
        daemon.wait_for_state("up")
        traffic = frames.interleave(conversations(20 + number, 100 * number))
        traffic.append(frames.udp(*frames.hosts(number), 4000, 5000, bytes(1472)))
        lab.send(mirror.near, traffic, daemon)
        sent = len(traffic)
        daemon.wait_for(lambda now, sent=sent: now["sensors"][0]["arrived"] == sent, "its count")
        everything += traffic
    ledger = agent.rest(len(everything))
    assert [lcore["role"] for lcore in ledger["lcores"] if lcore["packets"] > 100].count("rx") == 2
    assert_whole(rings.frames(), everything)
