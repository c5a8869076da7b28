"""A reload takes every change but EAL flags, ports, lcores and the sizes of memory."""

import json
import random
import resource
from itertools import count
from pathlib import Path

import pytest

from lab import Cluster, af_packet, drops, frames, pcap, sensor
from lab.survey import Survey
from wiring import SINK, SMALL, Background, Reloadable, await_sensor, datagrams, listen, status

LIVE = range(90)
# None of these drops or changes a frame of the test's traffic.
GROUP_OPTIONS = {
    "key": ["pair", "flow", "mac", "home", "remote"],
    "shunt-after": ["off", "1M"],
    "snaplen": ["off", 200],
    "strip-vlan": [False, True],
    "decap": [False, True],
    "optional": [False, True],
    "rules": [[], "group.rules"],
}
TOP_OPTIONS = {
    "home": [[], "10.0.0.0/8", "172.16.0.0/12"],
    "tunnels": ["inner", "outer"],
    "tunnel-port": [[], "vxlan=4999"],
    "dedup": ["off", "1ms", "10ms"],
    "flow-timeout": ["5m", "1h"],
    "idle": ["auto", "sleep"],
    "ethertype": ["0xF1F0", "0x88b5"],
    "metrics": ["off", "127.0.0.1:9477", "0.0.0.0:9477"],
    "state": ["here", "there"],
    "drop-from": [[], "192.0.2.1"],
    "drop-to": [[], "192.0.2.2"],
}


class Site:
    """A daemon that reads the cable self.mirror, with all its settings in a file."""

    def __init__(self, lab, settings, *options, ports=(), lcores=1):
        self.lab, self.mirror = lab, lab.network.cable("mirror")
        self.file = lab.write("headgate.yaml", json.dumps(settings))
        ports = [af_packet(self.mirror.far), *ports]
        self.daemon = lab.daemon("-c", self.file, "-i", 0, SMALL, *options, ports=ports, lcores=lcores)

    def reload(self, settings, status=0):
        self.file.write_text(json.dumps(settings))
        return self.daemon.ctl("reload", status=status)

    def send(self, traffic):
        return self.lab.send(self.mirror.near, traffic, self.daemon)


class Traffic(Background):
    """Numbered frames on the LIVE connections, without a pause, but never more than the input can hold."""

    def __init__(self, site):
        super().__init__()
        self.site, self.rounds = site, 0

    def run(self):
        with self.site.lab.network.socket(self.site.mirror.near) as link:
            while not self.ended:
                for number in LIVE:
                    link.send(
                        frames.udp(*frames.hosts(number), 4000, 5000, b"%d %d " % (number, self.rounds))
                    )
                self.rounds += 1
                self.site.daemon.wait_for(
                    lambda now: now["received"] >= (self.rounds - 8) * len(LIVE), "room"
                )


def rounds_by_connection(files):
    """Each connection must be in one file only."""
    found = {}
    for file in files:
        own = {}
        for frame in pcap.read(file):
            connection, number, *_ = frame[42:].split()
            own.setdefault(int(connection), []).append(int(number))
        assert not own.keys() & found.keys()
        found |= own
    return found


@pytest.mark.parametrize(("lcores", "mode"), [(1, "parallel"), (4, "pipeline")])
def test_100_reloads_lose_no_frame_and_move_no_connection(lab, lcores, mode):
    choose, names = random.Random(lcores), (f"group{number}" for number in count())
    (lab.folder / "top.rules").write_text("pass port 5000\n")
    (lab.folder / "group.rules").write_text("drop port 7\n")
    captures = []

    def new_group():
        captures.append([lab.path("share.pcap") for _ in range(2)])
        return [next(names), [f"pcap:{file}" for file in captures[-1]]]

    def settings():
        described = {}
        for name, sensors in choose.sample(lasting + passing, len(lasting + passing)):
            group = described[name] = {key: choose.choice(values) for key, values in GROUP_OPTIONS.items()}
            group["sensors"] = [f"{target},weight={choose.randint(1, 9)}" for target in sensors]
            if group["key"] in ("pair", "flow"):
                group["placement"] = choose.choice(["hash", "balanced"])
        top = {key: choose.choice(values) for key, values in TOP_OPTIONS.items()}
        return top | {"rules": "top.rules", "groups": described}

    passing, lasting = [new_group()], [new_group(), new_group()]
    site = Site(lab, settings(), "--mode", mode, lcores=lcores)
    with Traffic(site) as traffic:
        for _ in range(100):
            passing = [group for group in passing if choose.random() < 0.7]
            passing += [new_group() for _ in range(min(choose.randint(0, 2), 6 - len(passing)))]
            choose.choice(lasting)[0] = next(names)
            site.file.write_text(json.dumps(settings()))
            site.daemon.request("reload")
    ledger = site.daemon.rest(traffic.rounds * len(LIVE))
    assert {reason.rpartition(".")[2] for reason in drops(ledger)} <= {"retired"}
    assert status(site.daemon)["loss"] == 0
    hits = {rule["text"]: rule["hits"] for rule in site.daemon.request("rules")["rules"]}
    assert hits["pass port 5000"] == ledger["received"]
    site.daemon.stop()

    assert traffic.rounds > 100
    for index, files in enumerate(captures):
        seen = rounds_by_connection(files)
        if index in (1, 2):
            assert seen == {number: [*range(traffic.rounds)] for number in LIVE}
        assert all(numbers == [*range(numbers[0], numbers[-1] + 1)] for numbers in seen.values())


def test_an_added_group_spreads_the_connections_that_are_live(lab):
    survey = Survey(lab, ["mirror-n"])
    first, *added = map(survey.sensor, "abc")
    site = Site(lab, {"groups": {"old": {"sensors": [first, SINK]}}})
    site.send(datagrams(len(LIVE)))
    # The first sensor's number is what an entry holds for a group that it has not met.
    site.reload({"groups": {"old": {"sensors": SINK}, "new": {"sensors": [first, *added]}}})
    places = [*survey.ask(LIVE).values()]
    assert all(places.count(name) > 15 for name in "abc")
    site.daemon.wait_for(lambda now: sensor(now, "a")["connections"] == places.count("a"), "a census")


def test_the_ledger_balances_when_sensors_change_groups_under_traffic(lab):
    taps = [f"tap:t{number},health=off" for number in range(4)]

    def settings(turn):
        order = taps[turn % 4 :] + taps[: turn % 4]
        return {"groups": {"a": {"sensors": order[:2]}, "b": {"sensors": order[2:]}}}

    site = Site(lab, settings(0), "--mode=pipeline", lcores=3)
    with Traffic(site) as traffic:
        for turn in range(1, 10):
            site.reload(settings(turn))
    ledger = site.daemon.rest(traffic.rounds * len(LIVE))
    assert drops(ledger).keys() == {"a.retired", "b.retired"}
    assert min(*drops(ledger).values(), *(entry["delivered"] for entry in ledger["sensors"])) >= 0


def test_options_take_effect_and_unchanged_rules_keep_their_hits(lab):
    capture = lab.path("all.pcap")
    top, own = lab.write("top.rules", "drop port 1\ndrop port 2\n"), lab.write("own.rules", "drop port 3\n")
    group = {"rules": str(own), "sensors": f"pcap:{capture}"}
    site = Site(lab, {"rules": str(top), "groups": {"a": group}})
    site.send([frames.udp("10.0.0.1", "10.0.0.2", 9, port) for port in (1, 2, 2, 3, 3, 3, 4)])

    top.write_text("drop port 5\ndrop port 2\n")
    groups = {"first": {"sensors": SINK}, "a": group | {"shunt-after": 2, "snaplen": 64, "strip-vlan": True}}
    site.reload({"rules": str(top), "dedup": "10s", "groups": groups})
    hits = site.daemon.request("rules")
    assert ([rule["hits"] for rule in hits["rules"]], hits["unmatched"]) == ([0, 2, 3], 4)

    traffic = [frames.udp("10.0.0.1", "10.0.0.2", 8, 8, bytes([number]) * 99) for number in (1, 1, 2, 3)]
    ledger = site.send([frames.tagged(frame, 7) for frame in traffic])
    assert drops(ledger) == {"rule": 3, "duplicate": 1, "a.rule": 3, "a.shunted": 1, "first.retired": 4}
    assert pcap.read(capture)[1:] == [frame[:64] for frame in traffic[1:3]]


def test_shunts_and_loss_follow_their_groups(lab):
    a, b = ({"sensors": f"tap:{name}0,health=off"} for name in "ab")
    site = Site(lab, {"groups": {"a": a, "b": b}})
    for group, client in (("a", "10.0.0.1"), ("b", "10.0.0.2")):
        site.daemon.ctl("shunt", "add", client, "10.0.0.9", "--group", group)
    lab.network.ip("link set dev a0 down")
    assert drops(site.send(datagrams(5))) == {"a.send_failed": 5}

    site.reload({"groups": {"b": b, "c": {"sensors": SINK}}})
    ledger = site.send([frames.udp(client, "10.0.0.9", 1, 2) for client in ("10.0.0.1", "10.0.0.2")])
    assert drops(ledger) == {"b.shunted": 1, "c.retired": 5}
    assert [shunt["group"] for shunt in site.daemon.request("shunt-list")["shunts"]] == ["b"]
    assert status(site.daemon)["loss"] == 5


def test_a_port_sensor_takes_a_spare_port_or_an_output(lab, mode):
    output, spare = (lab.network.cable(name) for name in ("output", "spare"))
    ports = [af_packet(cable.far) for cable in (output, spare)]
    site = Site(lab, {"output": 1, "sensors": SINK}, "--mode", mode, ports=ports, lcores=3)
    assert "needs a restart" in site.reload({"output": 1, "sensors": "port:3"}, status=2)
    with listen(lab, output.near) as first, listen(lab, spare.near) as second:
        site.reload({"sensors": ["port:1", "port:2"]})
        site.daemon.wait_for_state("up")
        counts = [entry["delivered"] for entry in site.send(datagrams(60))["sensors"]]
        got = [wire.recv(2000) for wire, n in zip((first, second), counts, strict=True) for _ in range(n)]
    assert all(counts)
    assert sorted(got) == sorted(datagrams(60))


def test_an_agent_moves_to_another_output_and_ethertype_without_false_loss(lab):
    bridge = lab.network.bridge()
    one, other, down = (lab.network.cable(name, 1500, bridge) for name in ("one", "other", "down"))
    agent_file = lab.write("agent.yaml", json.dumps({"sensors": SINK}))
    agent = lab.agent("-i", 0, "-c", agent_file, SMALL, ports=[af_packet(down.far)])
    settings = {"output": [1, 2], "sensors": f"agent:{down.mac},name=a"}
    site = Site(lab, settings, ports=[af_packet(one.far), af_packet(other.far)])
    for turn, change in enumerate([{}, {"output": [2, 1]}, {"ethertype": "0x88b5"}], 1):
        site.reload(settings | change)
        agent_file.write_text(json.dumps({"sensors": SINK, "ethertype": change.get("ethertype", "0xF1F0")}))
        agent.ctl("reload")
        site.send(datagrams(20))
        await_sensor(site.daemon, "a", sent=20 * turn, arrived=20 * turn, agent_delivered=20 * turn, lost=0)


def test_an_agents_connections_stay_when_the_daemons_key_changes(lab):
    cluster = Cluster(lab)
    survey = Survey(lab, [cluster.mirror.near])
    agent = cluster.add_agent("-s", survey.sensor("a"), "-s", survey.sensor("b"), SMALL)
    file = lab.write("headgate.yaml", "key: pair")
    daemon = cluster.start("-c", file, SMALL)
    before = survey.ask(LIVE)
    file.write_text("key: mac")
    daemon.ctl("reload")
    agent.wait_for(lambda now: now["groups"]["default"]["key"] == "mac", "the key")
    assert survey.ask(LIVE) == before
    assert len(set(survey.ask(range(500, 550)).values())) == 1


def test_the_control_socket_and_the_state_move_and_a_failure_moves_nothing(lab):
    settings = {"sensors": ["tap:a,health=off", "tap:b,health=off"], "control": "first.sock"}
    site = Site(lab, settings)
    daemon = site.daemon
    daemon.stop()
    del daemon.command[daemon.command.index("--control") : daemon.command.index("--control") + 2]
    daemon.control = lab.folder / "first.sock"
    daemon.start()
    daemon.ctl("drain", "a")

    settings |= {"control": "second.sock"}
    assert "192.0.2.1:9477" in site.reload(settings | {"metrics": "192.0.2.1:9477"}, status=1)
    assert {path.name for path in lab.folder.glob("[fs]*.s*")} == {"first.sock", "first.state"}
    site.reload(settings)
    daemon.control = lab.folder / "second.sock"
    daemon.stop()
    daemon.start()
    assert {path.name for path in lab.folder.glob("[fs]*.s*")} == {"second.sock", "second.state"}
    assert sensor(daemon.stats(), "a")["state"] == "draining"


def test_a_first_ring_is_refused_where_no_reader_could_attach(lab):
    site = Reloadable(lab, ["feed:f"], "-i", 0, ports=["net_null0,no-rx=1"])
    site.daemon.stop()
    script = 'umount -a -t hugetlbfs && exec "$@"'
    site.daemon.command = ["unshare", "--mount", "sh", "-c", script, "sh", *site.daemon.command]
    site.daemon.start()
    for shared in ("ring:r", "suricata:ids"):
        assert f"sensor {shared}" in (refusal := site.reload(["feed:f", shared], status=2))
        assert "needs hugepages" in refusal
    site.reload(["feed:f", "feed:g"])


def test_without_address_space_a_reload_is_refused_and_no_pass_ends_the_daemon(lab):
    """With this many connections, the smallest table of a pass takes 79 MB."""
    settings = {"sensors": ["tap:a,health=off", "tap:b,health=off"]}
    site = Site(lab, settings, "--flows=8M")
    site.send(datagrams(5))
    pid = site.daemon.process.pid
    mapped = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_AS, (mapped + (60 << 20), resource.RLIM_INFINITY))

    encrypted = settings | {"rules": str(lab.write("top.rules", "shunt encrypted\n"))}
    own_rules = {"groups": {"default": settings | {"rules": str(lab.write("own.rules", "drop port 7\n"))}}}
    for larger in (settings | {"shunt-after": 2}, encrypted, own_rules):
        assert "no room for the state of 8000000 connections" in site.reload(larger, status=1)
        assert not drops(site.send(datagrams(5)))

    site.daemon.ctl("shunt", "add", "10.0.0.1", "10.0.0.9")
    site.reload({"groups": {"default": settings, "added": {"sensors": "tap:c,health=off"}}})
    ledger = site.send([frames.udp(client, "10.0.0.9", 1, 2) for client in ("10.0.0.1", "10.0.0.2")])
    assert drops(ledger) == {"default.shunted": 1, "added.shunted": 1, "added.retired": 20}

    resource.prlimit(pid, resource.RLIMIT_AS, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    site.reload(encrypted)
    assert drops(site.send(datagrams(5))) == {"default.shunted": 1}
