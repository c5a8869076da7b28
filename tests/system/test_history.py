"""The history tells the morning after what happened to a host."""

import fcntl
import json
import os
import re
import signal
import stat
import struct
import subprocess
import time
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest

from lab import Cluster, Counter, af_packet, drops, frames, pcap, program, sensor, wait_until
from lab.readers import suricata_command
from wiring import SINK, SMALL, datagrams

SERVER = "172.16.0.1"


def ctl(*words, status=0, zone="UTC"):
    command = [program("headgatectl"), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env={"TZ": zone}, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def records(path, *words, event=None):
    found = map(json.loads, ctl("history", "--history", path, "--json", *words).splitlines())
    return [record for record in found if event in (None, record["event"])]


def seconds(record):
    return datetime.fromisoformat(record["time"]).timestamp()


def files_of(path):
    return sorted(path.parent.glob(f"{path.name}*"))


class Box:
    """A daemon with a history, and a cable to its input."""

    def __init__(self, lab, *options, rules="drop log\n", path=None, lcores=1):
        self.lab, self.path = lab, path or lab.path("history.jsonl")
        self.rules = lab.write("site.rules", rules)
        self.mirror = lab.network.cable("mirror")
        common = ["-i", 0, SMALL, "--rules", self.rules, "--history", self.path]
        ports = [af_packet(self.mirror.far)]
        self.daemon = lab.daemon(*common, *(options or ["-s", SINK]), ports=ports, lcores=lcores)

    def send(self, traffic, read=True):
        return self.lab.send(self.mirror.near, traffic, self.daemon, read, window=256 if read else 1000)

    def await_history(self, condition):
        return self.daemon.wait_for(lambda now: condition(now["history"]), "the history")["history"]

    def hosts_on(self, name):
        for number in range(1, 250):
            answer = self.daemon.request("explain", source=f"10.0.0.{number}", destination=SERVER)
            if answer["groups"]["default"]["sensor"] == name:
                yield f"10.0.0.{number}"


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


def test_files_stay_within_their_size(lab):
    box = Box(lab, "-s", SINK, "--history-size=1M")
    box.send(datagrams(20_000))
    box.await_history(lambda now: now["records"] > 10_000)
    box.daemon.stop()
    files = files_of(box.path)
    assert len(files) == 8
    assert 800_000 < sum(file.stat().st_size for file in files) <= 1_000_000
    assert {stat.S_IMODE(file.stat().st_mode) & ~0o640 for file in files} == {0}
    kept = records(box.path)
    assert [record["time"] for record in kept] == sorted(record["time"] for record in kept)
    assert kept[0]["event"] != "start"
    assert kept[-1]["event"] == "stop"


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


def test_a_full_disk_loses_no_frame_and_leaves_whole_lines(lab):
    disk = lab.path("disk")
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "none", disk], check=True)
    try:
        (disk / "ballast").write_bytes(bytes(40_000))
        box = Box(lab, rules="pass log\n", path=disk / "history.jsonl")
        assert not drops(box.send(datagrams(1000)))
        history = box.await_history(lambda now: now["records"] + now["skipped"] > 1000)
        assert "No space left" in history["fault"]
        assert "The history is skipping records" in box.daemon.ctl("status")
        (disk / "ballast").unlink()
        box.send(datagrams(1, first=5000))
        box.await_history(lambda now: "fault" not in now)
        box.daemon.stop()
        kept = [json.loads(line) for line in box.path.read_text().splitlines()]
        connections = sum(record["event"] == "connection" for record in kept)
        assert 0 < connections < 1000 < connections + sum(record.get("skipped", 0) for record in kept)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_stuck_disk_and_a_moved_file_lose_no_frame(lab):
    box = Box(lab, rules="pass log\n")
    box.await_history(lambda now: now["records"])
    # While this process holds a lease on the file, the daemon's open() does not return.
    stuck, moved = lab.write("stuck", ""), lab.path("moved")
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with stuck.open() as lease:
        fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        os.link(box.path, moved)
        stuck.rename(box.path)
        ledger = box.send(datagrams(1000))
        wait_until(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "the writer to wait")
        box.daemon.ctl("reload")
        assert (drops(ledger), ledger["sensors"][0]["delivered"]) == ({}, 1000)
        assert not box.path.stat().st_size
    signal.signal(signal.SIGIO, before)
    box.daemon.stop()
    assert len(records(box.path, event="connection")) == 1000
    assert records(moved)[0]["event"] == "start"
    assert not box.path.stat().st_mode & stat.S_IRWXO


def test_a_line_cut_by_a_kill_leaves_the_rest_readable(lab):
    box = Box(lab)
    box.send(datagrams(10))
    wait_until(lambda: len(records(box.path, event="connection")) == 10, "the records")
    box.daemon.process.kill()
    os.truncate(box.path, box.path.stat().st_size - 40)
    assert len(records(box.path, event="connection")) == 9
    assert "--history FILE" in box.daemon.ctl("history", status=1)
    box.daemon.start()
    box.await_history(lambda now: now["records"])
    assert box.daemon.ctl("history").count(" started, with rules: ") == 2
    assert all(map(json.loads, box.path.read_text().splitlines()))


def test_names_and_rules_stay_text(lab):
    name = 'é"event":"stop\\{}'
    box = Box(lab, "-s", f"{SINK},name={name}", rules='drop bpf "udp port 5000" log\n')
    box.daemon.ctl("shunt", "add", "10.0.0.9", SERVER)
    box.send([*datagrams(1), frames.udp("10.0.0.9", SERVER, 1, 2)])
    box.daemon.stop()
    dropped, shunted = records(box.path, event="connection")
    assert (dropped["rule"], shunted["sensor"]) == ('drop bpf "udp port 5000" log', name)
    assert box.path.read_bytes().isascii()


def test_a_file_that_is_no_history_or_is_in_use_is_refused(lab):
    box, other = Box(lab), lab.write("notes", "keep this")
    video = lab.write("video", "\0\0\0 ftypisom")
    box.await_history(lambda now: now["records"])
    image, blank = lab.write("image", "\0" * 100_000 + "CD001\n\0data"), lab.write("blank", "\0" * 4096)
    blank.chmod(0o644)
    causes = dict.fromkeys((other, video, image, blank), "is no history") | {box.path: "another process"}
    for path, cause in (*causes.items(), (other / "x", "directory")):
        options = ["-i", 0, "-s", SINK, SMALL, "--control", lab.path("sock"), "--history", path]
        refused = lab.start(program("headgate"), *lab.eal(ports=["net_null0,no-rx=1"]), "--", *options)
        assert (refused.wait(), cause in refused.output()) == (1, True)
    assert (other.read_text(), video.read_text()) == ("keep this", "\0\0\0 ftypisom")
    assert (image.stat().st_size, blank.stat().st_size) == (100_011, 4096)
    for path in (image, lab.folder):
        assert "is no history" in ctl("history", "--history", path, status=1)


STOP = '{"time":"2020-06-01T12:00:00.000000Z","event":"stop","version":1}\n'


@pytest.mark.parametrize("rest", ["", STOP * 2, STOP[20:] + STOP])
def test_zeros_from_a_power_cut_stop_no_start(lab, rest):
    path = lab.write("history.jsonl", "\0" * 70_000 + rest)
    path.chmod(0o640)
    Box(lab, path=path).daemon.stop()
    assert [record["event"] for record in records(path)] == ["stop"] * bool(rest) + ["start", "stop"]


def test_a_file_that_is_truncated_while_it_is_read_ends_the_answer_early(tmp_path):
    path = tmp_path / "history"
    path.write_text(STOP * 50_000)
    command = [program("headgatectl"), "history", "--history", path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as reader:
        # It cannot get further ahead than the pipe holds.
        lines = [reader.stdout.readline()]
        os.truncate(path, 0)
        lines += reader.stdout.readlines()
        assert f"left out: {50_000 - len(lines)}\n" in reader.stderr.read()
    assert (reader.returncode, set(lines)) == (0, {STOP})


def write_story(path, story):
    """Writes a day's history, and returns a function that gives the lines of `history` without their date."""
    with path.open("w") as file:
        for moment, event, fields in story:
            record = {"time": f"2020-06-01T{moment}.000000Z", "event": event, "version": 1, **fields}
            print(json.dumps(record, separators=(",", ":")), file=file)

    def told(*words):
        lines = ctl("history", *words, "--history", path).splitlines()
        return [line.removeprefix("2020-06-01 ") for line in lines]

    return told


def test_stranded_frames_are_told_apart_from_lost_ones(tmp_path):
    def loss(time, skipped, *counts):
        counts = [{"reason": reason, "frames": 5, "sensor": sensor} for reason, sensor in counts]
        return time, "loss", {"frames": 5 * len(counts), "skipped": skipped, "counts": counts}

    story = [
        loss("10:00:00", 0, ("stranded", "a"), ("shed", "a"), ("stranded", "b"), ("shed", "b")),
        loss("11:00:00", 2, ("stranded", "a")),
        loss("12:00:00", 2),
    ]
    assert write_story(tmp_path / "history", story)() == [
        "10:00:00.000  frames lost: 5 shed at a, 5 shed at b; "
        "frames waiting for a reader: 5 stranded at a, 5 stranded at b",
        "11:00:00.000  frames waiting for a reader: 5 stranded at a; 2 records skipped",
        "12:00:00.000  2 records skipped",
    ]


def test_a_start_says_how_many_rules_there_are(tmp_path):
    rules = [{"count": 0, "checksum": "aa"}, {"group": "ids", "count": 2, "checksum": "bb"}]
    story = [("10:00:00", "start", {"program": "headgate", "release": "1.0.0", "rules": rules})]
    assert write_story(tmp_path / "history", story)() == [
        "10:00:00.000  headgate 1.0.0 started, with rules: 0, 2 for group ids (checksum bb)"
    ]


def test_a_host_with_records_at_other_times_is_not_said_to_have_none(tmp_path):
    ends = {"src_ip": "10.0.0.1", "dest_ip": SERVER, "reason": "shed", "sensor": "near"}
    told = write_story(tmp_path / "history", [("10:00:00", "connection", ends)])
    for limit in (("--since", "2020-06-01T11:00Z"), ("--until", "2020-06-01T09:00Z")):
        assert told("10.0.0.1", *limit)[0].startswith("No record within these times names 10.0.0.1.")


def test_loss_that_names_no_connection_is_shown_for_every_host(tmp_path):
    def loss(time, reason, **place):
        counts = [{"reason": reason, "frames": 5, **place}, {"reason": "shed", "frames": 7, "sensor": "far"}]
        return time, "loss", {"frames": 12, "skipped": 0, "counts": counts}

    ends = {"src_ip": "10.0.0.1", "dest_ip": SERVER, "reason": "shed", "sensor": "near"}
    story = [
        ("10:00:00", "connection", ends),
        loss("10:00:01", "shed", sensor="near"),
        loss("11:00:00", "shed", sensor="near"),
        *(loss(f"12:00:0{second}", "missed", input="eth1") for second in range(3)),
        loss("13:00:00", "lost", sensor="agent0"),
    ]
    path = tmp_path / "history"
    told = write_story(path, story)

    def doubts(host):
        return [
            f"12:00:00.000  frames lost: 15 missed at input eth1, over 3s; this may have hit {host}",
            f"13:00:00.000  frames lost: 5 lost at agent0; this may have hit {host}",
        ]

    assert told("10.0.0.1")[1:] == ["10:00:01.000  frames lost: 5 shed at near", *doubts("10.0.0.1")]
    assert told("10.0.0.2")[:-1] == doubts("10.0.0.2")
    assert len(records(path, "10.0.0.2")) == 4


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


def test_the_file_can_turn_off_and_move_the_packaged_history(lab):
    packaged, own = lab.path("packaged.jsonl"), lab.path("own.jsonl")
    lab.environment["HEADGATE_HISTORY"] = str(packaged)
    config = lab.write("headgate.yaml", "{}")
    daemon = lab.daemon("-c", config, "-i", 0, "-s", SINK, SMALL, ports=["net_null0,no-rx=1"])
    wait_until(lambda: records(packaged), "the start")
    for setting, expected in (("off", None), (own.name, str(own))):
        config.write_text(f"history: {setting}\n")
        daemon.ctl("reload")
        assert daemon.stats()["history"].get("file") == expected
    config.write_text(f"history: {lab.write('notes', 'keep this')}\n")
    assert "is no history" in daemon.ctl("reload", status=1)
    assert daemon.stats()["history"]["file"] == str(own)
    daemon.stop()
    *_, moved, refused = records(own, event="reload")
    assert moved["options"] == ["history"]
    assert "is no history" in refused["error"]


def test_the_environment_can_turn_the_history_off(lab):
    lab.environment["HEADGATE_HISTORY"] = "off"
    daemon = lab.daemon("-i", 0, "-s", SINK, SMALL, ports=["net_null0,no-rx=1"])
    assert "file" not in daemon.stats()["history"]


def test_times_are_local_and_until_includes_its_minute(tmp_path):
    path, now = tmp_path / "history", datetime.now(UTC).strftime("%FT%T.%fZ")
    times = [f"2020-06-01T{time}Z" for time in ("12:04:59.999999", "12:05:00.000000", "12:05:59.500000")]
    lines = [f'{{"time":"{time}","event":"stop","version":1}}\n' for time in (*times, now)]
    path.write_text("".join([*lines[::-1], "damaged\n"]))

    def between(*words):
        return ctl("history", "--history", path, "--json", *words, zone="CET-2").splitlines(keepends=True)

    assert between() == lines
    assert between("--since", "2020-06-01 14:05", "--until", "2020-06-01 14:05") == lines[1:3]
    assert between("--until", "2020-06-01T13:05:59.4+01:00") == lines[:2]
    assert between("--since", "1h") == lines[3:]
    assert ctl("history", "--history", path, zone="CET-2").startswith("2020-06-01 14:04:59.999  stopped\n")
    assert "--since: 'noon' is no time" in ctl("history", "--since", "noon", status=2)
    assert "no IP address or prefix" in ctl("history", "server", status=2)


def test_explain_without_ports_names_every_rule_that_could_match(lab):
    rules = ["drop port 22", "drop host 10.9.9.9", "pass proto udp", "drop vlan 3", "drop to 172.16.0.0/16"]
    box = Box(lab, rules="\n".join([*rules, "drop port 23\n"]))

    def candidates(*words):
        answer = json.loads(box.daemon.ctl("explain", "10.0.0.1", SERVER, *words, "--json"))
        return [rules.index(rule["text"]) for rule in answer["could_match"]]

    assert (candidates(), candidates("udp"), candidates("icmp")) == ([0, 2, 3, 4], [0, 2], [3, 4])
    assert ": drop port 22\n" in box.daemon.ctl("explain", "10.0.0.1", SERVER)
    assumed = ("This is for TCP", "was taken for 49152")
    for words, said in ((["10.0.0.1", f"{SERVER}:22"], True), (["10.0.0.1:1", f"{SERVER}:22", "tcp"], False)):
        assert [text in box.daemon.ctl("explain", *words) for text in assumed] == [said, said]


def test_flows_counts_every_packet(lab):
    box = Box(lab, rules="")
    talk = frames.conversation("10.0.0.1", SERVER, 4000, 80)
    box.send([*talk, *frames.conversation("10.0.1.1", SERVER, 4000, 80)])
    assert "Not searched" not in box.daemon.ctl("flows", "10.0.0.1")
    box.send([frames.udp("10.0.2.1", SERVER, 1, 2)])
    assert "Not searched: 1 small" in box.daemon.ctl("flows", "10.0.2.1")
    [flow] = json.loads(box.daemon.ctl("flows", "10.0.0.0/24", "--json"))["flows"]
    assert (flow["packets"], flow["lost"]) == (len(talk), 0)
