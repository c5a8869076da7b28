"""Every command of headgatectl, and clients that misbehave."""

import json
import os
import re
import shlex
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import yaml

from lab import BUILD, Counter, af_packet, frames, program, sensor, wait_until

CLIENT, SERVER = "10.0.0.1", "172.16.0.1"
METRICS = ("127.0.0.1", 9477)


def ctl(*words, **options):
    command = [program("headgatectl"), *words]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=60, **options)


def datagrams(count, sport=4000):
    return [frames.udp(CLIENT, SERVER, sport, 53, b"%d" % number) for number in range(count)]


@pytest.fixture
def rules(lab):
    return lab.write("drop.rules", "drop host 10.9.9.9\ndrop host 2001:db8::9 proto udp\n")


@pytest.fixture
def flow_timeout():
    """Longer than any test, unless the test has a parameter of this name."""
    return "10m"


@pytest.fixture
def daemon(lab, mirror, rules, flow_timeout):
    options = ["-i", "0", "-s", "ring:a", "-s", "ring:b", "--rules", rules, "--metrics", "127.0.0.1:9477"]
    made = lab.daemon(*options, "--flow-timeout", flow_timeout, ports=[af_packet(mirror.far)])
    made.reader = Counter(made, "a", "b")
    made.send = lambda packets, **options: lab.send(mirror.near, packets, made, **options)
    return made


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no command"),
        ("relaod", "did you mean reload"),
        ("shunt", "shunt add"),
        ("shunt remove a b", "is no command"),
        ("drain", "too few words; write headgatectl drain SENSOR"),
        ("status now", "too many words"),
        ("status --wait", "--wait: status does not take it"),
        ("status --colour", "--colour: no such option"),
        ("run a suricata -vv", "-v: no such option"),
        ("flows --limit", "--limit: its value is missing"),
        ("flows --limit 0", "--limit: '0' is not"),
        ("explain 10.0.0.1 10.0.0.256", "'10.0.0.256': it is not one IP address"),
        ("shunt add 10.0.0.1:1 10.0.0.2", "give both ports"),
        ("shunt add 10.0.0.1 10.0.0.2 --for 5", "--for: '5' is not a duration"),
        ("top", "no terminal"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(tmp_path, words, message):
    done = ctl("--control", tmp_path / "absent", *words.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_it_says_where_it_looked(tmp_path):
    done = ctl("status", env=os.environ | {"RUNTIME_DIRECTORY": str(tmp_path)})
    assert done.returncode == 1
    assert f"{tmp_path}/headgate.sock or {tmp_path}/headgate-agent.sock" in done.stderr


def test_the_default_socket_is_the_daemons_and_else_the_agents(lab):
    for name, port in (("headgate-agent", 0), ("headgate", 1)):
        flags = lab.eal(ports=[lab.memif(port)])
        lab.start(program(name), *flags, "--", "-i", "0", "-s", "ring:a").wait_for_output("forwarding")
        assert json.loads(ctl("stats", "--json", env=lab.environment).stdout)["program"] == name


def test_status_shows_loss_at_a_glance(daemon):
    daemon.send([*datagrams(5), frames.udp("10.9.9.9", SERVER, 1, 2)])
    text = daemon.ctl("status")
    assert text.splitlines()[1:3] == ["Nothing lost, 6 received", ""]
    assert re.search(r"^rule +input +0 +1 +no$", text, re.MULTILINE)
    assert json.loads(daemon.ctl("stats", "--json"))["dropped"]["rule"] == 1


def test_status_shows_rates_and_alarms(lab):
    daemon = lab.daemon("-i", "0", "-s", "ring:unread", ports=[lab.memif()])
    lab.generator("--rate=50kpps")
    daemon.wait_for(lambda ledger: sensor(ledger, "unread")["delivered"] + 20000 < ledger["received"], "loss")
    text = wait_until(lambda: "!! Losing" in (shown := daemon.ctl("status")) and shown, "the alarm")
    assert "!! 1 of 1 sensors down: unread" in text
    ledger = json.loads(daemon.ctl("status", "--json"))
    assert ledger["loss"] == sensor(ledger, "unread")["loss"] > 0
    assert ledger["per_second"]["received"] == ledger["inputs"][0]["per_second"]["received"] > 0


@pytest.mark.needs("tmux")
def test_top_follows_the_ledger_and_outlasts_its_primary(lab, daemon):
    tmux = ["tmux", "-f", "/dev/null", "-S", lab.path("tmux")]
    done = lab.path("status")
    script = f"{shlex.join(daemon.ctl_command('top'))}; echo $? > {done}"
    subprocess.run([*tmux, "new-session", "-d", "-x", "100", "-y", "30", script], check=True)

    def shows(text):
        wait_until(lambda: text in subprocess.check_output([*tmux, "capture-pane", "-p"], text=True), text)

    try:
        shows("Nothing lost, 0 received")
        daemon.send(datagrams(7))
        shows("Nothing lost, 7 received")
        daemon.stop()
        shows("No such file")
        subprocess.run([*tmux, "send-keys", "q"], check=True)
        assert wait_until(lambda: done.exists() and done.read_text(), "its end") == "0\n"
    finally:
        subprocess.run([*tmux, "kill-server"], check=False, capture_output=True)


def test_rules_explain_and_reload(daemon, rules):
    daemon.send([frames.udp("10.9.9.9", SERVER, 1, 2)] * 3)
    assert re.search(r"^ +3 .*drop.rules:1 +drop host 10.9.9.9$", daemon.ctl("rules"), re.MULTILINE)
    assert [rule["hits"] for rule in json.loads(daemon.ctl("rules", "--json"))["rules"]] == [3, 0]
    ends = ["[2001:db8::9]:1", "[2001:db8::1]:2"]
    assert re.search(r"dropped .*drop.rules:2: drop host", daemon.ctl("explain", *ends, "udp"))
    assert re.search(r"default +passed +[ab] ", daemon.ctl("explain", *ends))

    rules.write_text("drop nonsense\n")
    assert "drop.rules:1" in daemon.ctl("reload", status=2)
    assert json.loads(daemon.ctl("explain", *ends, "udp", "--json"))["dropped"]
    rules.write_text("drop port 7\n")
    assert daemon.ctl("reload") == "Reloaded: 1 rule, 2 sensors\n"
    assert not json.loads(daemon.ctl("explain", *ends, "udp", "--json"))["dropped"]


def test_flows_and_explain_name_the_sensor_that_got_it(daemon):
    assert "try history or explain" in daemon.ctl("flows", CLIENT)
    ledger = daemon.send(datagrams(3, 4001) + datagrams(9))
    [name] = [entry["name"] for entry in ledger["sensors"] if entry["delivered"]]
    rows = [line.split() for line in daemon.ctl("flows").splitlines()[1:]]
    assert [({*row[:2]}, row[2], row[3], row[6]) for row in rows] == [
        ({f"{CLIENT}:4000", f"{SERVER}:53"}, "udp", "9", name),
        ({f"{CLIENT}:4001", f"{SERVER}:53"}, "udp", "3", name),
    ]
    assert [flow["packets"] for flow in json.loads(daemon.ctl("flows", "--limit=1", "--json"))["flows"]] == [
        9
    ]
    assert json.loads(daemon.ctl("explain", SERVER, CLIENT, "--json"))["groups"]["default"]["sensor"] == name


@pytest.mark.parametrize("ends", [[CLIENT, SERVER], [f"{SERVER}:53", f"{CLIENT}:4000", "udp"]])
def test_shunts_come_and_go(daemon, ends):
    def shunted():
        return daemon.send(datagrams(4))["groups"]["default"]["dropped"]["shunted"]

    daemon.ctl("shunt", "add", *ends)
    [entry] = json.loads(daemon.ctl("shunt", "list", "--json"))["shunts"]
    assert 3500 < entry["seconds"] <= 3600
    assert set(ends) <= set(daemon.ctl("shunt", "list").split())
    assert shunted() == 4
    daemon.ctl("shunt", "del", *ends)
    assert shunted() == 4
    assert "nobody" in daemon.ctl("shunt", "add", *ends, "--group", "nobody", status=2)
    daemon.ctl("shunt", "add", *ends, "--for", "1s", "--group", "default")
    wait_until(lambda: daemon.ctl("shunt", "list") == "No shunts.\n", "its expiry")
    assert shunted() == 4


@pytest.mark.parametrize("flow_timeout", ["2s"])
def test_drain_waits_for_the_last_connection(daemon):
    ledger = daemon.send(datagrams(5))
    [name] = [entry["name"] for entry in ledger["sensors"] if entry["delivered"]]
    assert daemon.ctl("drain", f"ring:{name}") == f"{name}: draining\n"
    assert daemon.ctl("drain", name, "--wait") == f"{name}: drained\n"
    entry = sensor(daemon.send(datagrams(5)), name)
    assert (entry["state"], entry["delivered"]) == ("draining", 5)
    assert daemon.ctl("resume", name) == f"{name}: resumed\n"
    daemon.wait_for_state("up", name)
    assert "nobody" in daemon.ctl("drain", "nobody", status=2)


def test_run_becomes_the_command(daemon):
    daemon.reader.finish()
    assert daemon.ctl("run", "a,ring:b", "--", "echo", "--json", "a b") == "--json a b\n"
    daemon.ctl("run", "a", "--", "sh", "-c", "exit 7", status=7)
    assert "No such file" in daemon.ctl("run", "a", "--", "/nonexistent", status=1)
    assert "nobody" in daemon.ctl("run", "nobody", "--", "true", status=2)


def test_run_refuses_a_suricata_whose_overlay_is_missing(lab, daemon):
    daemon.reader.finish()
    suricata, folder = lab.folder / "suricata", lab.folder / "etc"
    suricata.symlink_to("/bin/echo")
    folder.mkdir()
    overlay = folder / "overlay.yaml"
    spellings = [
        ["--include", overlay],
        [f"--include={overlay}"],
        ["--include", overlay.name, "-c", folder / "s.yaml"],
    ]
    for words in spellings:
        assert f"--include {overlay}: No such file" in daemon.ctl(
            "run", "a", "--", suricata, *words, status=2
        )
    overlay.touch()
    for words in spellings:
        assert overlay.name in daemon.ctl("run", "a", "--", suricata, *words)


def test_what_attach_prints_runs_as_it_stands(lab):
    folder = lab.folder / 'it\'s $HOME; "x"'
    lab.environment["RUNTIME_DIRECTORY"] = str(folder)
    folder.mkdir()
    sensors = ["-s", "ring:r,count=2,name=a'b $c", "-s", "suricata:ids,threads=3", "-s", "pcap:o'dd.pcap"]
    daemon = lab.daemon("-i", "0", *sensors, ports=[lab.memif()])
    lab.environment |= {"RUNTIME_DIRECTORY": str(lab.folder), "PATH": f"{BUILD}:{os.environ['PATH']}"}

    [line] = [line for line in daemon.ctl("attach", "a'b $c").splitlines() if " headgate-count " in line]
    lab.start("sh", "-c", f"exec {line.removeprefix('#')}").wait_for_output("reading 2 rings")

    overlay = yaml.safe_load(daemon.ctl("attach", "ids"))
    assert overlay["dpdk"]["eal-params"]["file-prefix"] == daemon.prefix
    assert list(Path(overlay["dpdk"]["eal-params"]["huge-dir"]).glob(f"{daemon.prefix}map_*"))
    assert [(port["interface"], port["threads"]) for port in overlay["dpdk"]["interfaces"]] == [
        ("net_ring_ids", 3)
    ]
    assert overlay["vlan"] == {"use-for-tracking": False}
    assert shlex.split(daemon.ctl("attach", "pcap:o'dd.pcap"), comments=True)[-1].endswith("o'dd.pcap")


def test_attach_admits_that_private_memory_has_no_readers(lab):
    daemon = lab.daemon("-i", "0", "-s", "ring:r", ports=[lab.memif()], eal=["--no-huge", "-m", "512"])
    assert "use a feed: sensor, or start the primary on hugepages" in daemon.ctl("attach", "r", status=1)


def test_only_owner_and_group_may_connect(lab, daemon):
    lab.folder.chmod(0o755)
    with program("headgatectl").open("rb") as binary:  # The build folder may be closed to other users.
        command = [f"/proc/self/fd/{binary.fileno()}", "--control", daemon.control, "stats"]

        def attempt(group):
            options = {"user": 65534, "group": group, "extra_groups": [], "pass_fds": [binary.fileno()]}
            return subprocess.run(command, capture_output=True, text=True, check=False, **options)

        assert "Permission denied; run this as the socket's owner" in attempt(65534).stderr
        assert json.loads(attempt(daemon.control.stat().st_gid).stdout)["received"] == 0


@pytest.mark.parametrize("target", ["control", "metrics"])
def test_stalls_and_floods_stop_nobody(lab, daemon, target):
    request = b'{"command":"stats"}\n' if target == "control" else b"GET /metrics HTTP/1.1\r\n\r\n"

    def connect():
        with lab.network.entered():
            link = socket.socket(socket.AF_UNIX if target == "control" else socket.AF_INET)
        link.connect(str(daemon.control) if target == "control" else METRICS)
        return link

    # headgatectl waits for a place in a full backlog, which the lab's own client does not.
    daemon.stats = lambda: json.loads(daemon.ctl("stats", "--json"))
    finished, floods = threading.Event(), []

    def flood(payload):
        while not finished.is_set():
            with connect() as link, suppress(ConnectionError):
                floods.append(payload)
                link.sendall(payload)

    threads = [threading.Thread(target=flood, args=[payload]) for payload in (request, b"x" * 100_000)]
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(connect()).send(request[:5])
        for thread in threads:
            thread.start()
            stack.callback(thread.join)
        stack.callback(finished.set)
        wait_until(lambda: len(floods) > 500, "the flood")
        assert sum(entry["delivered"] for entry in daemon.send(datagrams(200))["sensors"]) == 200
        with connect() as link:
            link.sendall(request)
            assert b"received" in link.makefile("rb").read()
