"""The history tells the morning after what happened to a host."""

import json
import re
import struct
import time
from ipaddress import ip_address

import pytest

from incidents import SERVER, Box, ctl, records, seconds
from lab import Cluster, Counter, drops, frames, pcap, sensor
from lab.readers import suricata_command
from wiring import SINK, SMALL, datagrams


def test_history_tells_each_affected_host_its_story(lab, mode):
    rings = [f"--sensor=ring:{name}" for name in ("slow", "doomed", "fine")]
    box = Box(lab, *rings, "--mode", mode, rules="drop port 9 log\n", lcores=3)
    daemon = box.daemon
    Counter(daemon, "slow", options=["--burn=150us"])
    doomed, _ = Counter(daemon, "doomed"), Counter(daemon, "fine")
    daemon.wait_for_state("up")
    shed, moved = next(box.hosts_on("slow")), next(box.hosts_on("doomed"))
    shunted, filtered, spared = list(box.hosts_on("fine"))[:3]
    talk = {host: frames.tcp(host, SERVER, 4000, 80, b"data") for host in (shed, moved, shunted, spared)}
    box.send(list(talk.values()) * 3)

    times = [time.time()]
    while not drops(box.send([talk[shed]] * 4000, read=False)):
        pass
    lost = sensor(daemon.rest(), "slow")["dropped"]["shed"]
    [flow] = json.loads(daemon.ctl("flows", shed, "--json"))["flows"]
    assert (flow["lost"], flow["losses"][0]["sensor"]) == (lost, "slow")
    assert f"lost {lost:,} frames on the way to slow" in daemon.ctl("explain", f"{shed}:4000", f"{SERVER}:80")
    assert "lost" not in daemon.ctl("explain", f"{spared}:4000", f"{SERVER}:80")
    times.append(time.time())
    doomed.process.kill()
    daemon.wait_for_state("down", "doomed")
    box.send([talk[moved], talk[spared]] * 2)
    heir = daemon.request("flows", host=moved)["flows"][0]["sensors"]["default"]
    times.append(time.time())
    daemon.ctl("shunt", "add", shunted, SERVER)
    box.send([talk[shunted], talk[spared]] * 2)
    times.append(time.time())
    box.rules.write_text(f"drop host {filtered} log\n")
    daemon.ctl("reload")
    box.send([frames.udp(filtered, SERVER, 4000, 53), frames.udp(SERVER, filtered, 53, 4000), talk[spared]])
    times.append(time.time())
    daemon.ctl("drain", "fine")
    log = daemon.stop()
    assert log.count("loss began") == log.count("loss ended") > 0
    assert "as shed at sensor slow" in log

    stories = {
        shed: {"reason": "shed", "sensor": "slow", "group": "default", "src_port": 4000, "proto": "TCP"},
        moved: {"reason": "moved", "from_sensor": "doomed", "sensor": heir},
        shunted: {"reason": "shunted", "sensor": "fine"},
        filtered: {"reason": "rule", "rule": f"drop host {filtered} log", "rule_origin": f"{box.rules}:1"},
    }
    for step, (host, story) in enumerate(stories.items()):
        [record] = records(box.path, host, event="connection")
        assert record.items() >= {"version": 1, "src_ip": host, "dest_ip": SERVER, **story}.items()
        assert times[step] <= seconds(record) <= times[step + 1]
    assert [record["event"] for record in records(box.path, spared)] == ["start", "reload", "stop"]
    assert len(records(box.path, "10.0.0.0/24", event="connection")) == 4

    counts = [count for record in records(box.path, shed, event="loss") for count in record["counts"]]
    assert (
        sum(count["frames"] for count in counts if (count["sensor"], count["reason"]) == ("slow", "shed"))
        == lost
    )
    death = [record for record in records(box.path, moved, event="sensor") if record["sensor"] == "doomed"][
        -1
    ]
    assert (death["state"], times[1] <= seconds(death) <= times[2]) == ("down", True)
    [start], [reload] = (records(box.path, event=event) for event in ("start", "reload"))
    assert start["rules"] == reload["rules_before"] != reload["rules"]

    def told(host):
        return ctl("history", host, "--history", box.path)

    assert f"{shed}:4000 > {SERVER}:80 TCP began to lose frames (shed) at slow\n" in told(shed)
    assert "doomed" not in told(shed)
    assert f"moved from doomed to {heir}\n" in told(moved)
    assert f"shunt of {shunted} and {SERVER} added, for 1h" in told(shunted)
    assert "sensor fine is draining" in told(shunted)
    assert f"No record names {spared}." in told(spared)


def test_frames_for_a_dead_agent_are_recorded(lab):
    cluster, path = Cluster(lab), lab.path("history.jsonl")
    agent = cluster.add_agent("-s", SINK, SMALL)
    daemon = cluster.start(SMALL, "--history", path)
    agent.process.kill()
    daemon.wait_for_state("down")
    lab.send(cluster.mirror.near, datagrams(1) * 5, daemon)
    [flow] = daemon.request("flows")["flows"]
    assert (flow["lost"], "agent0 (down)" in daemon.ctl("flows")) == (5, True)
    assert "agent0 (down)" in daemon.ctl("explain", flow["source"], flow["destination"])
    daemon.stop()
    assert [(one["reason"], one["sensor"]) for one in records(path, event="connection")] == [
        ("sensor_down", "agent0")
    ]


def test_trimmed_fragmented_and_parked_frames_name_their_connections(lab):
    box = Box(lab, "-s", "ring:r", "--snaplen=64", "--buffers=7000", rules="")
    while not drops(box.send([frames.udp("10.0.0.1", SERVER, 1, 2)] * 1000, read=False)):
        pass
    tunnelled = frames.vxlan(frames.udp("10.0.0.2", SERVER, 3, 4), "10.9.0.1", "10.9.0.2")
    pieces = frames.fragments(frames.udp("10.0.0.3", SERVER, 5, 6, bytes(4000)), 8, 1)
    box.send([tunnelled] * 1000 + pieces + [tunnelled] * 1000, read=False)
    box.send([frames.tcp("10.0.0.4", SERVER, 7, 8, flags=frames.SYN)], read=False)
    box.daemon.wait_for(lambda now: "default.parked" not in drops(now), "parked frames to be shed")
    box.daemon.stop()
    ends = {(one["src_ip"], one.get("src_port")) for one in records(box.path, event="connection")}
    assert ends == {(f"10.0.0.{n}", 2 * n - 1) for n in (1, 2, 3, 4)}


def icmp(source, target, kind):
    protocol = 58 if ":" in source else 1
    return frames.ip(source, target, protocol, struct.pack("!BBHHH", kind, 0, 0, 1, 1) + bytes(24))


@pytest.mark.needs("suricata")
def test_community_id_equals_suricatas(lab):
    traffic = []
    for low, high in (("10.0.0.1", SERVER), ("2001:db8::1", "2001:db8::2"), ("2001:db8::5", "fd00::1")):
        for number, ends in enumerate([(low, high), (high, low), (low, low)]):
            traffic += [frames.udp(*ends, 5000 + number, 53), frames.udp(*ends, 53, 6000 + number)]
            traffic += [frames.tcp(*ends, 4000 + number, 80, flags=frames.SYN)]
    for number, kind in enumerate((8, 8, 0, 0, 13, 128, 128, 129, 135, 143)):
        ends = [f"10.1.{number}.{n}" if kind < 128 else f"fd00:{number}::{n}" for n in (1, 2)]
        traffic.append(icmp(*(ends[::-1] if number % 2 else ends), kind))
    box = Box(lab)
    box.send(traffic)
    box.daemon.stop()

    rules = lab.write("all.rules", 'alert ip any any -> any any (msg:"any"; ttl:>0; sid:1;)\n')
    folder, command = suricata_command(lab, rules)
    options = ["--set", "outputs.0.eve-log.community-id=true", "-k", "none", "--runmode=single"]
    lab.run(*command, *options, "-r", pcap.write(lab.path("in.pcap"), traffic))

    def identities(events):
        return {
            (ip_address(one["src_ip"]), one.get("src_port") or None, one["proto"], one["community_id"])
            for one in events
        }

    theirs = identities(map(json.loads, (folder / "eve.json").read_text().splitlines()))
    assert identities(records(box.path, event="connection")) == theirs
    assert len(theirs) == len(traffic)


def test_a_flood_is_counted_as_skipped_and_crowds_out_no_other_record(lab):
    path, rules = lab.path("history.jsonl"), lab.write("site.rules", "drop port 9 log\n")
    options = ["-s", "ring:r", "--rules", rules, "--history", path, "--flows=64k"]
    daemon = lab.daemon("-i", 0, "-i", 1, *options, ports=[lab.memif(0), lab.memif(1)])
    lab.generate(daemon, "--mix=syn-flood", "--count=300k", read=False)
    ledger = daemon.wait_for(lambda now: "default.parked" not in drops(now), "parked frames to be shed")
    traffic = [frames.udp("192.0.2.1", SERVER, 1, 9), *[frames.udp("192.0.2.2", SERVER, 1, 2)] * 9000]
    lab.generate(daemon, "--replay", pcap.write(lab.path("in.pcap"), traffic), memif=1, read=False)
    daemon.stop()
    assert ledger["history"]["skipped"] > 100_000
    assert sum(record["skipped"] for record in records(path, event="loss")) >= ledger["history"]["skipped"]
    assert [record["reason"] for record in records(path, "192.0.2.0/24", event="connection")] == [
        "rule",
        "shed",
    ]


def test_names_and_rules_stay_text(lab):
    name = 'é"event":"stop\\{}'
    box = Box(lab, "-s", f"{SINK},name={name}", rules='drop bpf "udp port 5000" log\n')
    box.daemon.ctl("shunt", "add", "10.0.0.9", SERVER)
    box.send([*datagrams(1), frames.udp("10.0.0.9", SERVER, 1, 2)])
    box.daemon.stop()
    dropped, shunted = records(box.path, event="connection")
    assert (dropped["rule"], shunted["sensor"]) == ('drop bpf "udp port 5000" log', name)
    assert box.path.read_bytes().isascii()


def test_a_second_shunt_and_a_new_log_rule_get_their_own_records(lab):
    box = Box(lab, rules="pass log\n")
    talk = [frames.udp("10.0.0.1", SERVER, 1, 2)] * 8
    # The first shunt ends as the only one, and the second beside another.
    for others in ([], ["10.0.0.9"], []):
        box.send(talk)
        for host in ("10.0.0.1", *others):
            box.daemon.ctl("shunt", "add", host, SERVER)
        box.send(talk)
        box.daemon.ctl("shunt", "add", "10.0.0.1", SERVER)
        box.send(talk)
        box.daemon.ctl("shunt", "del", "10.0.0.1", SERVER)
    box.rules.write_text("pass port 2 log\n")
    box.daemon.ctl("reload")
    box.send(talk)
    box.daemon.stop()
    found = [record.get("rule", record["reason"]) for record in records(box.path, event="connection")]
    assert found == ["pass log", *["shunted"] * 3, "pass port 2 log"]


def test_a_sensor_that_changes_groups_leaves_moved_records(lab):
    def configure(**groups):
        sensors = {
            group: [f"pcap:{lab.folder / name},name={name}" for name in groups[group]] for group in groups
        }
        config.write_text(json.dumps({"groups": {group: {"sensors": sensors[group]} for group in groups}}))

    config = lab.path("headgate.yaml")
    configure(default="abc")
    box = Box(lab, "-c", config, rules="")
    leaving, staying = (list(box.hosts_on(name))[:5] for name in "ab")
    talk = [frames.udp(host, SERVER, 1, 2) for host in leaving + staying] * 6
    box.send(talk)
    configure(added="ade", default="bc")
    box.daemon.ctl("reload")
    box.send(talk)
    box.daemon.ctl("shunt", "add", staying[0], SERVER, "--group", "added")
    assert re.search(r" [ade] \(shunted\), b$", box.daemon.ctl("flows", staying[0]))
    box.daemon.stop()
    found = records(box.path, event="connection")
    assert [(one["src_ip"], one["reason"], one["group"], one["from_sensor"]) for one in found] == [
        (host, "moved", "default", "a") for host in leaving
    ]


def test_a_stop_tells_how_many_frames_no_reader_took(lab):
    box = Box(lab, "-s", "ring:unread", rules="pass\n")
    box.send(datagrams(3), read=False)
    assert "frames still waiting for a reader that is down: 3\n" in box.daemon.stop()
    assert [record["stranded"] for record in records(box.path, event="stop")] == [3]
