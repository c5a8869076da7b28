"""headgate-gen and scripts/craft, with tshark to check what they make."""

import re
import subprocess
from collections import Counter

import pytest

from lab import ROOT, frames, pcap, program


def start(lab, *options, port):
    flags = [*lab.eal(ports=[port]), "--no-huge", "-m", 128]
    return lab.start(program("headgate-gen"), *flags, "--", "--linger=0s", *options)


def reported(output):
    return tuple(map(int, re.search(r"sent (\d+) packets, (\d+) bytes", output).groups()))


def generate(lab, *options):
    """Returns the frames, after comparing them with the report."""
    capture = lab.path("made.pcap")
    output = start(lab, *options, port=f"net_pcap0,tx_pcap={capture}").succeed()
    made = pcap.read(capture)
    assert reported(output) == (len(made), sum(map(len, made)))
    return made


def dissect(lab, traffic, *fields):
    """The values of each field, for each frame."""
    command = ["tshark", "-n", "-r", pcap.write(lab.path("all.pcap"), traffic), "-Tfields", "-Eoccurrence=a"]
    command += [f"-o{layer}.check_checksum:true" for layer in ("ip", "tcp", "udp")]
    command += [f"-e{field}" for field in fields]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in output.splitlines()]


@pytest.mark.needs("tshark")
def test_every_wrapping_has_right_checksums_and_sequence_numbers(plain_lab):
    layers = {
        "none": "",
        "vlan": "vlan:",
        "qinq": "ieee8021ad:",
        "vxlan": "vxlan:",
        "gre": "gre:",
        "gtp-u": "gtp:",
    }
    traffic, expected = [], []
    for wrap, layer in layers.items():
        for version, option in (("ip", []), ("ipv6", ["--ipv6"])):
            options = ["--mix=elephants", "--flows=10", "--count=600", f"--seed={len(traffic)}", *option]
            traffic += generate(plain_lab, f"--wrap={wrap}", *options)
            expected += [rf"{layer}.*\b{version}:(tcp|udp)"] * 600
    checks = ["ip.checksum.status", "tcp.checksum.status", "udp.checksum.status"]
    rows = dissect(plain_lab, traffic, "frame.protocols", "tcp.analysis.flags", "tcp.flags", *checks)
    for pattern, (protocols, trouble, _, ip, tcp, udp) in zip(expected, rows, strict=True):
        assert re.search(pattern, protocols)
        assert not trouble
        assert ip == ",".join(["1"] * protocols.split(":").count("ip"))
        assert (tcp or udp[-1]) == "1"
    assert {row[2][-2:] for row in rows} == {"", "02", "12", "10", "18", "11"}


@pytest.mark.parametrize("size", [64, 65, 1500, 9220])
def test_frames_with_data_have_the_size_less_the_fcs(plain_lab, size):
    made = generate(plain_lab, "--size", size, "--flows=20", "--count=200")
    assert {len(frame) for frame in made[60:]} == {size - 4}


def test_imix_is_seven_to_four_to_one(plain_lab):
    made = generate(plain_lab, "--size=imix", "--flows=10", "--count=270")
    assert Counter(map(len, made[30:])).keys() == {60, 590, 1514}
    assert sum(len(frame) == 1514 for frame in made[30:]) in range(15, 26)


def test_the_seed_decides(plain_lab):
    one, same, other = (
        generate(plain_lab, "--mix=realistic", "-n", 500, "--seed", seed) for seed in (1, 1, 2)
    )
    assert len(one) == len(other) == 500
    assert one == same
    assert not set(one) & set(other)


@pytest.mark.parametrize("rate", ["1kpps", "480kbps"])
def test_the_rate_is_never_exceeded(plain_lab, rate):
    assert 0 < len(generate(plain_lab, "--rate", rate, "--duration=200ms")) <= 201


def test_a_capture_is_replayed_byte_for_byte(plain_lab):
    traffic = [bytes([length % 251]) * length for length in (14, 59, 60, 1514, 9216, 15, 16000)]
    capture = pcap.write(plain_lab.path("in.pcap"), traffic)
    assert generate(plain_lab, "--replay", capture, "--loops=30") == traffic * 30


def test_a_cut_capture_yields_its_whole_frames_and_an_error(plain_lab):
    capture = pcap.write(plain_lab.path("in.pcap"), [bytes(100)] * 3)
    capture.write_bytes(capture.read_bytes()[:-10])
    process = start(plain_lab, "--replay", capture, port="net_null0")
    assert process.wait() == 1
    assert reported(process.output()) == (2, 200)
    assert "frame 3" in process.output()


def test_what_a_full_port_refuses_is_counted(plain_lab):
    lossy = start(plain_lab, "--lossy", "-n", 5000, port="net_ring0").succeed()
    assert 0 < reported(lossy)[0] < 5000
    assert f"dropped {5000 - reported(lossy)[0]} packets" in lossy


def test_a_signal_ends_it_with_a_report(plain_lab):
    capture = plain_lab.path("made.pcap")
    process = start(plain_lab, "--rate=1kpps", port=f"net_pcap0,tx_pcap={capture}")
    process.wait_for(lambda: capture.exists() and capture.stat().st_size > 100, "a frame")
    assert reported(process.stop())[0] == len(pcap.read(capture))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--mix=elefants", 2, "--mix: 'elefants' is not known; did you mean elephants?"),
        ("--rate=100", 2, "--rate: '100' has no unit"),
        ("--size=63", 2, "--size: '63' is not a whole number from 64"),
        ("--flow-count=3", 2, "'--flow-count=3' is not an option"),
        ("--count", 2, "--count needs a value"),
        ("--loops=2", 2, "--loops goes with --replay"),
        ("--replay=x --ipv6", 2, "leave out the options"),
        ("--replay=missing.pcap", 1, "No such file"),
        ("-o 7", 2, "--output: there is no port '7'"),
    ],
)
def test_a_mistake_gets_one_message(plain_lab, options, status, words):
    process = start(plain_lab, *options.split(), port="net_null0")
    assert process.wait() == status
    assert words in process.output()
    assert process.output().count("\n") == 1


def test_craft_writes_what_the_expressions_say_and_overwrites_nothing(plain_lab):
    capture = plain_lab.path("hand.pcap")
    scan = 'IP(src="10.0.0.1", dst="10.1.0.0/30")/TCP(sport=9, dport=[22, 23])'
    command = [ROOT / "scripts/craft", "-w", capture, scan, 'conversation("::1", "::2", 4000, 80)']
    plain_lab.run(*command)
    made = pcap.read(capture)
    expected = {("10.0.0.1", f"10.1.0.{host}", 9, port, 6) for host in range(4) for port in (22, 23)}
    assert set(map(frames.endpoints, made[:8])) == expected
    assert made[8:] == frames.conversation("::1", "::2", 4000, 80)
    assert plain_lab.start(*command[:-1]).wait() == 1
    assert pcap.read(capture) == made


def test_craft_sends_on_an_interface(lab):
    cable = lab.network.cable("wire")
    with lab.network.socket(cable.far, receive=True) as link:
        link.settimeout(60)
        lab.run(ROOT / "scripts/craft", "-i", cable.near, "--repeat=2", "Ether(type=0x88b5)/bytes(50)")
        assert [link.recv(100), link.recv(100)] == [frames.ethernet(0x88B5, bytes(50))] * 2
