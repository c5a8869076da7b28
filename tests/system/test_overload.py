"""When frames must go, those that matter least go, and each is counted."""

import json
import time

import pytest

from lab import Cluster, Counter, Ipfixprobe, af_packet, drops, frames, pcap, sensor
from lab.spread import busiest_over_mean
from lab.survey import Survey
from splitting import OWN, erspan
from wiring import SMALL, conversations, datagrams

ELEPHANTS = [frames.tcp("10.9.0.1", "172.31.0.1", 4000 + number, 873, b"bulk") for number in range(3)]


def syns(count):
    return [frames.tcp(*frames.hosts(100_000 + n), 50000, 80, flags=frames.SYN) for n in range(count)]


def among(background, talks):
    """Two conversations at a time, spread evenly over the background."""
    waves = range(0, len(talks), 2)
    mice = [frame for first in waves for frame in frames.interleave(talks[first : first + 2])]
    return frames.interleave([background, mice])


def whole(talks, got):
    seen = frames.by_connection(got)
    return sum(seen.get(frames.endpoints(one[0]).connection()) == one for one in talks)


class Intake:
    """For Lab.send, which then keeps a pace, and waits for the input but not for a sensor."""

    def __init__(self, primary):
        self.stats = primary.stats
        self.primary = primary

    def rest(self, received=0, read=True):
        time.sleep(0.02)
        return self.primary.wait_for(lambda ledger: ledger["received"] >= received, f"{received} frames")


def test_nothing_is_dropped_while_there_is_room_and_then_the_longest_go_first(lab, mode):
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon(
        "-i", 0, "-s", "ring:r", "--mode", mode, SMALL, ports=[af_packet(mirror.far)], lcores=3
    )

    def send(traffic):
        return lab.send(mirror.near, traffic, daemon, read=False, window=1000)

    # Three quarters of the deepest queue, which nobody reads yet.
    assert not drops(send(ELEPHANTS[:1] * 4000 + syns(2000)))
    middling, mice = ELEPHANTS[1:2] * 500, conversations(30)
    ledger = send(among(ELEPHANTS[:1] * 5000, mice) + middling)
    assert drops(ledger).keys() == {"default.shed"}
    assert sensor(ledger, "r")["dropped"]["shed"] > 3000

    counter = Counter(daemon, "r", write=True)
    daemon.rest()
    got = counter.frames()
    assert whole(mice, got) == 30
    assert got.count(middling[0]) > 100


def slow_ring_in_daemon(lab):
    mirror = lab.network.cable("mirror")
    return mirror, lab.daemon("-i", 0, "-s", "ring:r", "--buffers=7000", ports=[af_packet(mirror.far)]), "r"


def slow_ring_in_agent(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-r", "r", "--buffers=7000")
    cluster.start(SMALL, sensor_options=",health=off")
    return cluster.mirror, agent, "r"


def slow_port(lab):
    """DPDK's ring driver makes a port that sends as fast as its ring is read."""
    mirror = lab.network.cable("mirror")
    ports = [af_packet(mirror.far), "net_ring0"]
    return mirror, lab.daemon("-i", 0, "-s", "port:1", "--buffers=7000", ports=ports), "ETH_RXTX0_net_ring0"


@pytest.mark.parametrize("flood", [False, True], ids=["elephants", "and_syn_flood"])
@pytest.mark.parametrize("build", [slow_ring_in_daemon, slow_ring_in_agent, slow_port])
def test_a_slow_sensor_gets_the_short_connections_whole(lab, build, flood):
    mirror, primary, ring = build(lab)
    idle_buffers = primary.stats()["buffers"]["in_use"]
    mice = conversations(100)
    background = frames.interleave([ELEPHANTS * 7000, syns(20_000 * flood)])
    traffic = ELEPHANTS * 2000 + among(background, mice)
    counter = Counter(primary, ring, write=True, options=["--burn=200us"])
    lab.send(mirror.near, traffic, Intake(primary), window=500)
    primary.wait_for(
        lambda now: "default.parked" not in drops(now) and now["buffers"]["in_use"] <= idle_buffers,
        "the queue and the parking to empty",
    )
    ledger = primary.rest(len(traffic))

    assert drops(ledger).keys() == {"default.shed"}
    assert drops(ledger)["default.shed"] > len(traffic) / 3
    assert whole(mice, counter.frames()) >= 99


def test_a_handshake_outlasts_thousands_of_syns_in_the_parking(lab):
    daemon = lab.daemon("-i", 0, "-s", "ring:r", SMALL, ports=[lab.memif()])
    tags = ((1, 2), (1, 2))
    mice = [frames.conversation(f"fd00::{n}", "fd00::f", 4000, 80, vlans=tags) for n in range(80)]
    # As long as real ones are, with TCP options and a tunnel around them.
    mice = [[frame + bytes(70) for frame in one] for one in mice]
    # More than the table holds, which then forgets some of the handshakes.
    flood = syns(17_000)
    openings, rest = ([frame for one in mice for frame in one[part]] for part in (slice(3), slice(3, None)))
    traffic = flood[:9000] + openings + flood[9000:] + rest
    lab.generate(daemon, "--replay", pcap.write(lab.path("in.pcap"), traffic), read=False)
    counter = Counter(daemon, "r", write=True)
    daemon.rest()
    assert whole(mice, counter.frames()) == 80


def test_shunting_evens_out_elephants(lab):
    assert busiest_over_mean(lab, 500_000) > 1.9
    assert busiest_over_mean(lab, 500_000, "--shunt-after=1000") <= 1.15


def one_hop_on(frame):
    """The copy that a second mirror makes behind a router."""
    header = frame[14:22] + bytes([frame[22] - 1]) + frame[23:24] + bytes(2) + frame[26:34]
    return frames.tagged(
        bytes(range(12)) + frame[12:14] + header[:10] + frames.checksum(header) + frame[26:], 7
    )


def groups_daemon(lab, groups, *options, **how):
    config = lab.write("groups.yaml", json.dumps({"groups": groups}))
    return lab.daemon("-i", 0, "-c", config, *options, SMALL, ports=[lab.memif()], **how)


@pytest.mark.needs("ipfixprobe")
def test_two_erspan_copies_are_one_and_ipfixprobe_exports_what_is_inside(lab, mode):
    inner = frames.interleave(conversations(50))
    traffic = [erspan(copy, *OWN, n) for n, frame in enumerate(inner) for copy in (frame, one_hop_on(frame))]
    untouched = lab.path("untouched.pcap")
    groups = {"flows": {"decap": True, "sensors": "ring:probe"}, "raw": {"sensors": f"pcap:{untouched}"}}
    daemon = groups_daemon(lab, groups, "--dedup=500ms", "--mode", mode, lcores=4)
    probe = Ipfixprobe(daemon, "probe")
    assert drops(lab.replay(traffic, daemon)) == {"duplicate": len(inner)}
    expected = Ipfixprobe.on_file(lab, pcap.write(lab.path("inner.pcap"), inner))
    assert sum(totals.packets for totals in expected.values()) == len(inner)
    assert probe.finish() == expected
    assert sorted(pcap.read(untouched)) == sorted(traffic[::2])


def test_trimming_for_one_group_changes_no_byte_for_another(lab):
    plain = datagrams(20, size=300) + datagrams(5, 20, size=9000)
    tagged = [frames.tagged(frame, 5, 6) for frame in plain]
    traffic = tagged + [erspan(frame, *OWN) for frame in plain]
    cases = {
        "first": ({}, traffic),
        "cut": ({"snaplen": 96}, [frame[:96] for frame in traffic]),
        "middle": ({}, traffic),
        "untagged": ({"strip-vlan": True}, plain + traffic[25:]),
        "unwrapped": ({"decap": True}, tagged + plain),
        "all": ({"decap": True, "strip-vlan": True, "snaplen": 96}, [frame[:96] for frame in plain * 2]),
    }
    groups = {name: {**case[0], "sensors": f"pcap:{lab.folder}/{name}"} for name, case in cases.items()}
    assert not drops(lab.replay(traffic, groups_daemon(lab, groups)))
    for name, (_, expected) in cases.items():
        assert pcap.read(lab.folder / name) == expected, name


def test_each_loss_has_its_reason_and_its_sensor(lab):
    rules = lab.write("ids.rules", "drop port 22")
    groups = {
        "ids": {"shunt-after": 100, "rules": str(rules), "sensors": "tap:ids,name=ids"},
        "flows": {"sensors": "tap:flows,name=flows"},
        "stuck": {"sensors": "ring:stuck"},
    }
    daemon = groups_daemon(lab, groups, "-F", "10.8.0.1", "--dedup=500ms")
    traffic = [frames.udp("10.8.0.1", "10.0.0.1", n, 1) for n in range(3)]
    traffic += [frames.udp("10.0.0.2", "10.0.0.1", n, 22) for n in range(5)]
    traffic += [frames.udp("10.0.0.3", "10.0.0.1", 1, 1)] * 8
    traffic += [frames.tcp("10.0.0.4", "10.0.0.1", 1, 1, b"bulk", seq=n) for n in range(7500)]
    traffic += [frames.udp("10.0.0.5", "10.0.0.1", 100 + n // 3, 1, b"%d" % n) for n in range(3000)]
    ledger = lab.generate(
        daemon, "--replay", pcap.write(lab.path("in.pcap"), traffic), "--rate=10kpps", read=False
    )

    lost = sensor(ledger, "stuck")["dropped"]
    assert {reason: count for reason, count in drops(ledger).items() if "stuck" not in reason} == {
        "rule": 3,
        "duplicate": 7,
        "ids.rule": 5,
        "ids.shunted": 7400,
    }
    assert sensor(ledger, "ids")["dropped"]["shunted"] == 7400
    assert sensor(ledger, "flows")["delivered"] == len(traffic) - 10
    assert lost["shed"]
    assert lost["queue_full"]
    assert sum(lost.values()) + sensor(ledger, "stuck")["delivered"] == len(traffic) - 10


@pytest.mark.parametrize("placement", ["hash", "balanced"])
def test_a_syn_flood_of_ten_tables_evicts_nothing_established_and_drops_nothing(lab, mode, placement):
    mirror = lab.network.cable("mirror")
    survey = Survey(lab, [mirror.near])
    sensors = [f"--sensor={survey.sensor(name)}" for name in "abc"]
    options = ["-i", 0, "-i", 1, *sensors, "--flows=2048", "--mode", mode, "--placement", placement]
    daemon = lab.daemon(*options, ports=[lab.memif(), af_packet(mirror.far)], lcores=4)
    # Once forgotten, a connection would leave the drained sensor.
    before = survey.ask(range(300))
    daemon.ctl("drain", "a")
    flood = 10 * daemon.stats()["flows"]["capacity"]
    ledger = lab.generate(daemon, "--mix=syn-flood", f"--count={flood}", "--rate=50kpps")
    assert ledger["received"] == 600 + flood
    assert not drops(ledger)
    assert ledger["flows"]["evicted"] + ledger["flows"]["untracked"] > 0.9 * flood
    assert "a" in before.values()
    assert survey.ask(range(300)) == before


def test_flows_names_only_the_sensors_that_got_a_connection(lab):
    groups = {
        "ids": {"shunt-after": 5, "rules": str(lab.write("ids.rules", "drop port 22")), "sensors": "tap:ids"},
        "flows": {"sensors": "tap:flows"},
    }
    daemon = groups_daemon(lab, groups, "--rules", lab.write("top.rules", "drop dport 873"))
    lab.replay([frames.udp("10.0.0.1", "10.0.0.2", 4000, port, b"x") for port in (22, 80, 873)] * 10, daemon)
    assert {
        flow["destination_port"]: ([*flow["sensors"]], flow["shunted"], flow["dropped"])
        for flow in daemon.request("flows")["flows"]
    } == {22: (["flows"], False, False), 80: (["ids", "flows"], True, False), 873: ([], False, True)}


def test_finished_dns_lookups_leave_room_for_connections_that_a_drain_must_keep(lab):
    mirror = lab.network.cable("mirror")
    survey = Survey(lab, [mirror.near])
    sensors = [f"--sensor={survey.sensor(name)}" for name in "ab"]
    daemon = lab.daemon(
        "-i", 0, "-i", 1, *sensors, "--flows=20000", ports=[lab.memif(), af_packet(mirror.far)]
    )
    lookups = []
    for client, server in (frames.hosts(100_000 + number) for number in range(22_000)):
        lookups += [frames.udp(client, server, 4000, 53), frames.udp(server, client, 53, 4000)]
    lab.generate(daemon, "--replay", pcap.write(lab.path("dns.pcap"), lookups), "--rate=50kpps")
    for _ in range(3):  # Six packets are more than a short exchange.
        before = survey.ask(range(100))
    daemon.ctl("drain", "a")
    assert "a" in before.values()
    assert survey.ask(range(100)) == before
