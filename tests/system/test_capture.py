"""headgatectl capture shows live frames with their fates, and harms no sensor."""

import json
import os
import signal
import socket
import stat
import subprocess

import pytest

from lab import LabError, af_packet, drops, frames, pcap, program, wait_until
from lab.process import PATIENCE
from wiring import SINK, SMALL, datagrams

SERVER = "172.16.0.1"
RULES = "drop port 9\n"


def start(lab, *options, lcores=1, rules=RULES):
    mirror, rules = lab.network.cable("mirror"), lab.write("site.rules", rules)
    daemon = lab.daemon(
        "-i", 0, SMALL, "--rules", rules, *options, ports=[af_packet(mirror.far)], lcores=lcores
    )
    return daemon, rules, lambda traffic, **how: lab.send(mirror.near, traffic, daemon, **how)


def capture(lab, daemon, *words):
    path = lab.path("capture.pcapng")
    client = lab.start(*daemon.ctl_command("capture", "-w", path, *words))
    client.wait_for_output("capturing")
    return client, path


def shown(path, *fields):
    command = ["tshark", "-n", "-r", path, "-T", "fields", *(f"-e{field}" for field in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [tuple(line.split("\t")) for line in lines]


@pytest.mark.needs("tcpdump")
def test_a_dropped_frame_reaches_tcpdump_at_once(lab):
    daemon, _, send = start(lab, "-s", SINK)
    command = daemon.ctl_command("capture", "--dropped", "-w", "-", "host 10.0.0.1")
    pipe = lab.start("sh", "-c", '"$@" | tcpdump -lnr -', "-", *command)
    pipe.wait_for_output("capturing")
    others = [frames.udp("10.0.0.2", SERVER, 1, 9), frames.udp("10.0.0.1", SERVER, 2, 8)]
    send([*others, frames.tagged(frames.udp("10.0.0.1", SERVER, 3, 9), 30)])
    pipe.wait_for_output(f"10.0.0.1.3 > {SERVER}.9")
    assert pipe.output().count(" > ") == 1
    daemon.stop()
    pipe.wait_for_output("1 frame captured, 0 skipped")


@pytest.mark.needs("tshark")
def test_tshark_shows_each_frames_fate(lab, mode):
    name = 'é"{}'
    options = ["-s", f"{SINK},name={name}", "--snaplen=64", "--dedup=10s", "--mode", mode]
    daemon, rules, send = start(lab, *options, lcores=3)
    daemon.ctl("shunt", "add", "10.0.0.3", SERVER)
    everything, path = capture(lab, daemon, "-c", 4, "udp", "and", "not", "port", 7)
    # The sensor's other conversations may be on other lcores, whose frames can come first.
    of_sensor, other_path = capture(lab, daemon, "--sensor", name, "-c", 1, "host 10.0.0.1 or host 10.0.0.2")
    ends = [("10.0.0.1", 9), ("10.0.0.2", 8), ("10.0.0.2", 8), ("10.0.0.4", 7), ("10.0.0.3", 8)]
    traffic = [frames.udp(host, SERVER, 1, port, bytes(100)) for host, port in ends]
    send(traffic, window=1)
    assert "4 frames captured" in everything.succeed()
    assert sorted(shown(path, "ip.src", "frame.len", "frame.comment")) == [
        ("10.0.0.1", "142", f"dropped: rule; rule {rules}:1: drop port 9"),
        ("10.0.0.2", "142", f"delivered; sensor {name}; group default"),
        ("10.0.0.2", "142", "dropped: duplicate"),
        ("10.0.0.3", "142", f"dropped: shunted; sensor {name}; group default"),
    ]
    of_sensor.succeed()
    assert traffic[1][:64] in other_path.read_bytes()
    assert not path.stat().st_mode & stat.S_IRWXO


@pytest.mark.needs("tshark")
def test_a_shunt_on_request_is_not_blamed_on_a_rule(lab):
    daemon, rules, send = start(lab, "-s", f"{SINK},name=s", rules="shunt after 1\n")
    daemon.ctl("shunt", "add", "10.0.0.3", SERVER)
    client, path = capture(lab, daemon, "--dropped", "-c", 2)
    send([frames.udp(host, SERVER, 1, 8, b"text") for host in ("10.0.0.3", "10.0.0.2", "10.0.0.2")])
    client.succeed()
    fate = "dropped: shunted; sensor s; group default"
    assert sorted(shown(path, "ip.src", "frame.comment")) == [
        ("10.0.0.2", f"{fate}; rule {rules}:1: shunt after 1"),
        ("10.0.0.3", fate),
    ]


@pytest.mark.needs("tshark")
@pytest.mark.parametrize("rule", ["shunt after 3", "shunt encrypted"])
def test_the_option_shunt_after_is_not_blamed_on_a_rule(lab, rule):
    daemon, rules, send = start(lab, "-s", f"{SINK},name=s", "--shunt-after=1", rules=f"{rule}\n")
    client, path = capture(lab, daemon, "--dropped", "-c", 3)
    send([frames.udp("10.0.0.2", SERVER, 1, 8, b"text")] * 4)
    client.succeed()
    fate = "dropped: shunted; sensor s; group default"
    last = f"{fate}; rule {rules}:1: {rule}" if "after" in rule else fate
    assert shown(path, "frame.comment") == [(fate,), (fate,), (last,)]


def test_a_capture_follows_its_sensors_name_over_a_reload(lab):
    def configure(**targets):
        sensors = [f"pcap:{lab.folder / target},name={name}" for name, target in targets.items()]
        config.write_text(json.dumps({"groups": {f"g{n}": {"sensors": [s]} for n, s in enumerate(sensors)}}))

    config = lab.path("headgate.yaml")
    configure(ids="first")
    daemon, _, send = start(lab, "-c", config)
    client, path = capture(lab, daemon, "--sensor", "ids", "-c", 1)
    configure(other="first", ids="second")
    daemon.ctl("reload")
    send(datagrams(1))
    client.succeed()
    assert b"delivered; sensor ids; group g1" in path.read_bytes()


def test_whoever_could_read_the_file_before_gets_no_frame(lab):
    daemon, _, send = start(lab, "-s", SINK)
    public, foreign, private = (lab.write(name, "old" * 1000) for name in ("public", "foreign", "private"))
    public.chmod(0o644)
    (link := lab.path("link")).symlink_to(public)
    assert "others can read it" in daemon.ctl("capture", "-w", link, status=1)
    assert public.read_text() == "old" * 1000
    for file in (foreign, private):
        file.chmod(0o600)
    os.chown(foreign, 65534, 65534)
    with public.open() as early_reader:
        files = (public, foreign, private)
        clients = [lab.start(*daemon.ctl_command("capture", "-c", 1, "-w", file)) for file in files]
        for client in clients:
            client.wait_for_output("capturing")
        send(datagrams(1))
        for client, file in zip(clients, files, strict=True):
            client.succeed()
            assert (datagrams(1)[0] in file.read_bytes(), b"oldold" in file.read_bytes()) == (True, False)
            assert (file.stat().st_uid, file.stat().st_mode & stat.S_IRWXO) == (os.geteuid(), 0)
        assert early_reader.read() == "old" * 1000
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


def test_shed_frames_are_captured(lab):
    daemon, _, send = start(lab, "-s", "ring:r", "--buffers=7000")
    client, path = capture(lab, daemon, "--dropped")
    while not (lost := drops(send(datagrams(1) * 1000, read=False, window=1000))):
        pass
    fate = b"dropped: shed; sensor r; group default"
    wait_until(lambda: path.read_bytes().count(fate) == lost["default.shed"], "every shed frame")
    client.stop()


def test_a_client_that_stalls_or_dies_costs_no_frame(lab):
    recorded = lab.path("sensor.pcap")
    daemon, _, send = start(lab, "-s", f"pcap:{recorded}")
    clients = [capture(lab, daemon)[0] for _ in range(4)]
    assert "4 captures are running" in daemon.ctl("capture", "-w", lab.path("fifth"), status=1)
    for client in clients:
        client.signal(signal.SIGSTOP)
    traffic = datagrams(100, size=1400) * 80
    send(traffic[:7000])
    clients[0].kill()
    assert not drops(send(traffic[7000:]))

    clients[1].signal(signal.SIGCONT)
    capture(lab, daemon)
    clients[2].kill()
    daemon.stop()
    assert pcap.read(recorded) == traffic
    clients[1].wait()
    words = clients[1].output().splitlines()[1].replace(",", "").split()
    captured, skipped = int(words[1]), int(words[4])
    assert (captured + skipped, skipped > 0) == (len(traffic), True)


def test_bad_requests_are_refused(lab):
    daemon, _, _ = start(lab, "-s", SINK)
    path = lab.path("capture")
    assert "see pcap-filter(7)" in daemon.ctl("capture", "-w", path, "host", status=2)
    assert "nobody" in daemon.ctl("capture", "-w", path, "--sensor", "nobody", status=2)
    assert "loops" in daemon.ctl("capture", "-w", path, f"ip6 protochain {socket.IPPROTO_TCP}", status=2)
    assert "-w is missing" in daemon.ctl("capture", status=2)
    assert not path.exists()
    with pytest.raises(LabError, match="no valid program"):
        daemon.request("capture", program=[[21, 9, 9, 0]])


def test_a_connection_that_ends_right_after_the_reply_is_an_error(tmp_path):
    path = tmp_path / "control"
    command = [program("headgatectl"), "--control", path, "capture", "-w", tmp_path / "frames.pcapng"]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE)
        listener.bind(str(path))
        listener.listen()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
            with listener.accept()[0] as link, link.makefile("rb") as requests:
                requests.readline()
                link.sendall(b'{"result":{}}')
            _, errors = client.communicate(timeout=PATIENCE)
    assert client.returncode == 1
    assert "the capture was ended from the other side" in errors
