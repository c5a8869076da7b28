"""headgatectl shunt add -, and the script that feeds it from Suricata."""

import json
import os
import signal
import socket
import subprocess

import pytest

from lab import ROOT, af_packet, drops, frames, pcap, program, wait_until
from lab.process import PATIENCE
from lab.readers import suricata_command
from splitting import OUTSIDER, gre
from wiring import SMALL

SCRIPT = ROOT / "configs/shunt-from-eve"


@pytest.fixture
def daemon(lab, mirror):
    sensors = ("-s", "tap:a,health=off,group=ids", "-s", "tap:b,health=off,group=flows")
    return lab.daemon("-i", 0, *sensors, SMALL, ports=[af_packet(mirror.far)])


def add(daemon, data, *options):
    command = daemon.ctl_command("shunt", "add", "-", *options)
    done = subprocess.run(command, input=data, capture_output=True, timeout=PATIENCE, check=False)
    return done.returncode, done.stderr.decode().splitlines()


def shunts(daemon):
    pages = [daemon.request("shunt-list")]
    while "next" in pages[-1]:
        pages.append(daemon.request("shunt-list", **{"from": pages[-1]["next"]}))
    return [shunt for page in pages for shunt in page["shunts"]]


def lines(numbers):
    return "".join("{}:1000 {}:443 udp\n".format(*frames.hosts(number)) for number in numbers).encode()


def test_bad_lines_are_named_and_the_others_count(daemon):
    data = [
        b"\xef\xbb\xbf10.0.0.1 10.0.0.2\r",
        b"",
        b"  # a comment, " + "ü".encode() * 200,
        b"10.0.0.1:5\t10.0.0.2:6  UDP # and another",
        b"10.0.0.1",
        b"10.0.0.1:5 10.0.0.2",
        b"10.0.0.256 10.0.0.2",
        b"10.0.0.1 \x1b[2J\xff\0",
        b"1" * 100_000,
        b"[2001:db8::1]:1 [2001:db8::2]:2",
    ]
    status, errors = add(daemon, b"\n".join(data), "--for", "10m", "--group", "ids")
    assert status == 2
    causes = {
        5: "is no shunt",
        6: "give both ports",
        7: "not one IP address",
        8: "not plain ASCII",
        9: "too long",
    }
    for error, (number, cause) in zip(sorted(errors[:-1]), causes.items(), strict=True):
        assert error.startswith(f"headgatectl: standard input:{number}: ")
        assert cause in error
    assert "5 of 10 lines were skipped" in errors[-1]
    listed = shunts(daemon)
    assert sorted(shunt.get("protocol", 0) for shunt in listed) == [0, frames.TCP, frames.UDP]
    assert all(shunt["group"] == "ids" and 500 < shunt["seconds"] <= 600 for shunt in listed)
    assert add(daemon, b"", "--group", "nobody") == (
        2,
        ["headgatectl: there is no group 'nobody'; status lists them"],
    )


def test_lines_count_as_they_come_even_across_a_restart(lab, mirror, daemon):
    def shunted():
        before = drops(daemon.stats()).get("ids.shunted", 0)
        traffic = [frames.udp(*frames.hosts(number), 1000, 443) for number in range(3)]
        return drops(lab.send(mirror.near, traffic, daemon)).get("ids.shunted", 0) - before

    command = daemon.ctl_command("shunt", "add", "-")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as feeder:
        for count in (1, 2):
            feeder.stdin.write(lines([count - 1]))
            wait_until(lambda count=count: shunted() == count, "the shunt")
        daemon.stop()
        feeder.stdin.write(lines([2]))
        assert b"trying again" in feeder.stderr.readline()
        daemon.start()
    assert feeder.returncode == 0
    assert shunted() == 3


@pytest.mark.parametrize("count", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_many_are_in_force_listed_and_kept(lab, mirror, daemon, count):
    assert add(daemon, lines(range(count)), "--group", "ids") == (0, [])
    daemon.process.kill()
    daemon.start()
    sample = [frames.udp(*frames.hosts(number), 1000, 443) for number in range(0, 2 * count, count // 100)]
    assert drops(lab.send(mirror.near, sample, daemon)) == {"ids.shunted": 100}
    sources = sorted(frames.hosts(n)[0] for n in range(count))
    for listed in (shunts(daemon), json.loads(daemon.ctl("shunt", "list", "--json"))["shunts"]):
        assert sorted(shunt["source"] for shunt in listed) == sources
    heading, *rows = daemon.ctl("shunt", "list").splitlines()
    assert heading.startswith("SOURCE")
    assert sorted(row.split(":")[0] for row in rows) == sources
    if count == 1_000_000:
        status, errors = add(daemon, lines([0, count]), "--group", "ids")
        assert (status, len(errors)) == (2, 2)
        assert "standard input:2: there are 1000000 shunts already" in errors[0]
    assert add(daemon, lines(range(count)), "--group", "ids", "--for", "1s") == (0, [])
    wait_until(lambda: not shunts(daemon), "their expiry")
    assert json.loads(daemon.ctl("shunt", "list", "--json")) == {"shunts": []}
    daemon.ctl("shunt", "add", "10.9.9.1", "10.9.9.2")
    assert drops(lab.send(mirror.near, sample, daemon)) == {"ids.shunted": 100}


def test_a_shunt_on_port_0_is_listed_as_del_takes_it(daemon):
    daemon.ctl("shunt", "add", "10.0.0.1:0", "10.0.0.2:53", "udp")
    _, row = daemon.ctl("shunt", "list").splitlines()
    daemon.ctl("shunt", "del", *row.split()[:3])
    assert shunts(daemon) == []


def test_a_list_that_a_restart_cuts_short_says_so(daemon):
    assert add(daemon, lines(range(5000))) == (0, [])
    command = daemon.ctl_command("shunt", "list")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as lister:
        assert lister.stdout.readline().startswith("SOURCE")
        daemon.stop()
        daemon.start()
        rows, error = lister.communicate(timeout=PATIENCE)
    assert lister.returncode == 1
    assert len(rows.splitlines()) < 5000
    assert error


def test_they_have_moved_with_the_state_when_a_reload_answers(lab):
    config = lab.write("state.yaml", "state: here")
    daemon = lab.daemon("-i", 0, "-s", "tap:a,health=off", "-c", config, SMALL, ports=[lab.memif()])
    assert add(daemon, lines(range(20_000))) == (0, [])
    config.write_text("state: there")
    daemon.ctl("reload")
    daemon.process.kill()
    assert [path.parent.name for path in lab.folder.glob("*/headgate.state")] == ["there"]
    daemon.start()
    assert len(shunts(daemon)) == 20_000


def test_a_group_that_comes_back_keeps_only_its_new_shunts(lab):
    groups = {name: {"sensors": f"tap:{name},health=off"} for name in ("a", "b")}
    config = lab.write("groups.yaml", json.dumps({"groups": groups}))
    daemon = lab.daemon("-i", 0, "-c", config, SMALL, ports=[lab.memif()])
    # So many are still being removed when the group is back.
    assert add(daemon, lines(range(100_000)), "--group", "b") == (0, [])
    for names in ("a", "ab"):
        config.write_text(json.dumps({"groups": {name: groups[name] for name in names}}))
        daemon.ctl("reload")
    assert add(daemon, lines(range(300)), "--group", "b") == (0, [])
    probe = [frames.hosts(number)[0] for number in range(300)]
    daemon.stop()
    daemon.start()
    assert sorted(shunt["source"] for shunt in shunts(daemon)) == sorted(probe)


def tunnels(frame):
    """The frame in each kind of tunnel that Suricata looks into."""
    protocol = socket.IPPROTO_IPV6 if frame[14] >> 4 == 6 else socket.IPPROTO_IPIP
    return [
        gre(frame, *OUTSIDER),
        frames.vxlan(frame, *OUTSIDER),
        frames.ip(*OUTSIDER, protocol, frame[14:]),
        frames.ip("2001:db8:f::1", "2001:db8:f::2", protocol, frame[14:]),
    ]


def forged_talks():
    """Whole connections in tunnels, and unfinished ones, on which Suricata alerts only when it ends them."""
    for number, hosts in enumerate([("10.0.0.5", "10.0.0.6"), ("2001:db8::5", "2001:db8::6")]):
        for kind in range(4):
            for length in (4, None):
                talk = frames.conversation(*hosts, 41000 + 100 * number + 10 * kind + (length or 0), 873)
                yield [tunnels(frame)[kind] for frame in talk[:length]]


@pytest.mark.needs("suricata", "jq")
def test_the_manuals_script_shunts_what_suricata_marks(lab, daemon):
    rules = 'alert tcp any any -> any 873 (content:"ping"; metadata: headgate shunt; sid:1;)\n'
    rules += 'alert tcp any any -> any 80 (content:"ping"; sid:2;)\n'
    marked = [("10.0.0.1", "10.0.0.2", 40000, 873), ("2001:db8::1", "2001:db8::2", 40001, 873)]
    talks = [frames.conversation(*ends) for ends in [("10.0.0.3", "10.0.0.4", 40002, 80), *marked]]
    folder, command = suricata_command(lab, lab.write("marks.rules", rules))
    capture = pcap.write(lab.path("in.pcap"), frames.interleave([*talks, *forged_talks()]))
    lab.run(*command, "--runmode=single", "-r", capture)
    # The marked come last, so once they are shunted, the script has read all the others.
    alerts = sorted(
        map(json.loads, (folder / "eve.json").read_text().splitlines()), key=lambda alert: -alert["src_port"]
    )
    assert {"tunnel" in alert for alert in alerts if alert["src_port"] >= 41000} == {False, True}
    events = "not JSON\n" + "".join(json.dumps(event) + "\n" for event in [{"event_type": "stats"}, *alerts])

    eve = lab.write("eve.json", "")
    lab.environment["PATH"] = f"{program('headgatectl').parent}:{os.environ['PATH']}"
    script = lab.start(SCRIPT, eve, "--control", daemon.control, "--group", "ids")

    def arrived():
        # The script reads only what is written once it runs, so this writes until it has.
        with eve.open("a") as file:
            file.write(events)
        return len(shunts(daemon)) >= len(marked)

    try:
        script.wait_for(arrived, "its shunts")
    finally:
        os.killpg(script.pid, signal.SIGKILL)
    fields = ("source", "destination", "source_port", "destination_port")
    assert sorted(tuple(shunt[field] for field in fields) for shunt in shunts(daemon)) == marked
