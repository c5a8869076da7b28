"""Unmodified libpcap programs read feeds without privileges, and get what they get from the capture file."""

import json
import shutil
import socket
import ssl
import struct
from collections import Counter
from contextlib import suppress

import pytest

from lab import Cluster, Suricata, drops, frames, pcap, program, samples
from lab.feeds import USER, FeedSuricata, FeedTcpdump, folder_for_user, run_as_user
from lab.readers import Ipfixprobe, ipfixprobe_flows
from rings import assert_whole
from wiring import SMALL

CONNECTIONS = 60
TRAFFIC = frames.interleave(samples.leaks(CONNECTIONS))


def start(lab, sensor, *options, **more):
    return lab.daemon("-i", 0, "-s", sensor, SMALL, *options, ports=[lab.memif()], **more)


def deliver(lab, daemon, traffic):
    daemon.wait_for_state("up")
    ledger = lab.replay(traffic, daemon)
    assert not drops(ledger)
    assert all(entry["delivered"] for entry in ledger["sensors"])
    return ledger


@pytest.mark.needs("tcpdump")
def test_tcpdumps_get_whole_connections_without_hugepages(lab, mode):
    daemon = start(lab, "feed:f,count=2", "--mode", mode, lcores=3, eal=["--no-huge", "-m", "512"])
    readers = [FeedTcpdump(lab, daemon.control, f"f{number}") for number in range(2)]
    with open(f"/proc/{readers[0].process.pid}/status") as status:
        assert "CapEff:\t0000000000000000\n" in list(status)
    ledger = deliver(lab, daemon, TRAFFIC)
    counts = [entry["delivered"] for entry in ledger["sensors"]]
    assert_whole([reader.frames(count) for reader, count in zip(readers, counts, strict=True)], TRAFFIC)


@pytest.mark.needs("tcpdump")
def test_tcpdump_reads_a_feed_of_an_agent(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-s", "feed:f")
    reader = FeedTcpdump(lab, agent.control, "f")
    cluster.start()
    cluster.send(TRAFFIC)
    assert reader.frames(len(TRAFFIC)) == TRAFFIC


@pytest.mark.needs("tcpdump")
def test_files_and_interfaces_are_left_to_libpcap(lab):
    daemon, cable = start(lab, "feed:f"), lab.network.cable("plain")
    capture = pcap.write(lab.path("all.pcap"), TRAFFIC)
    run = daemon.ctl_command("run", "f", "--")
    assert lab.run(*run, "tcpdump", "-nr", capture, "tcp") == lab.run("tcpdump", "-nr", capture, "tcp")
    tcpdump = lab.start(*run, "tcpdump", "-nc1", "--immediate-mode", "-i", cable.far, "udp")
    tcpdump.wait_for_output("listening on")
    with lab.network.socket(cable.near) as link:
        link.send(frames.udp("10.0.0.1", "10.0.0.2", 1000, 7))
    assert "10.0.0.1.1000 > 10.0.0.2.7" in tcpdump.succeed()


@pytest.mark.needs("dumpcap")
def test_dumpcap_gets_the_frames(lab):
    daemon, capture = start(lab, "feed:f"), folder_for_user(lab) / "dumpcap.pcap"
    # Debian may have given the installed file capabilities, which a copy does not have.
    dumpcap = shutil.copyfile(shutil.which("dumpcap"), lab.path("dumpcap"))
    dumpcap.chmod(0o755)
    options = ["-q", "-P", "-i", "feed:f", "-c", len(TRAFFIC), "-w", capture]
    reader = run_as_user(lab, daemon.control, "f", dumpcap, *options)
    deliver(lab, daemon, TRAFFIC)
    assert f"{len(TRAFFIC)}/0 " in reader.succeed()
    assert pcap.read(capture) == TRAFFIC


@pytest.mark.needs("suricata")
def test_suricata_raises_the_alerts_of_the_file(lab):
    rules = lab.write("leak.rules", samples.RULES)
    expected = Suricata.on_file(lab, pcap.write(lab.path("all.pcap"), TRAFFIC), rules)
    assert len(expected) == CONNECTIONS
    daemon = start(lab, "feed:ids,count=2")
    suricata = FeedSuricata(lab, daemon.control, "ids", 2, rules)
    deliver(lab, daemon, TRAFFIC)
    assert suricata.finish() == expected


def exported_flows(collector):
    """Adds up the packets and bytes of the NetFlow 5 records that wait, by addresses, ports and protocol."""
    flows = Counter()
    with suppress(BlockingIOError):
        while datagram := collector.recv(2048, socket.MSG_DONTWAIT):
            for addresses, packets, size, *rest in struct.iter_unpack("!8s8xII8xHH2xB9x", datagram[24:]):
                flows.update({(addresses, *rest, "packets"): packets, (addresses, *rest, "bytes"): size})
    return flows


@pytest.mark.needs("softflowd")
def test_softflowd_exports_the_flows_of_the_file(lab):
    traffic = frames.interleave(
        frames.conversation(*frames.hosts(number), 20000, 80, response=bytes(50 * number))
        for number in range(CONNECTIONS)
    )
    with lab.network.entered():
        collector = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with collector:
        collector.bind(("127.0.0.1", 2055))
        softflowd = ["softflowd", "-d", "-v", 5, "-n", "127.0.0.1:2055", "-p", "none"]
        lab.run(*softflowd, "-c", "none", "-r", pcap.write(lab.path("all.pcap"), traffic))
        expected = exported_flows(collector)
        assert sum(count for key, count in expected.items() if key[-1] == "packets") == len(traffic)

        daemon, control = start(lab, "feed:f"), folder_for_user(lab) / "softflowd.sock"
        # softflowd takes what stands before the first colon for an interface's number.
        reader = run_as_user(lab, daemon.control, "f", *softflowd, "-c", control, "-i", "0:feed:f")
        deliver(lab, daemon, traffic)
        lab.run("softflowctl", "-c", control, "shutdown")
        reader.wait()  # softflowd 1.1 ends with status 1 after a shutdown on request.
        assert exported_flows(collector) == expected


@pytest.mark.needs("ipfixprobe")
def test_ipfixprobe_exports_the_flows_of_the_file(lab):
    expected = Ipfixprobe.on_file(lab, pcap.write(lab.path("all.pcap"), TRAFFIC))
    assert sum(totals.packets for totals in expected.values()) == len(TRAFFIC)
    daemon, records = start(lab, "feed:f"), folder_for_user(lab) / "flows.txt"
    reader = run_as_user(
        lab, daemon.control, "f", "ipfixprobe", "-i", "pcap;i=feed:f", "-o", f"text;m;f={records}"
    )
    deliver(lab, daemon, TRAFFIC)
    reader.stop()
    assert ipfixprobe_flows(records) == expected


def dns_exchange(client, server, name):
    question = b"".join(bytes([len(label)]) + label for label in name.encode().split(b".")) + b"\0\0\1\0\1"
    answer = struct.pack("!HHHIH", 0xC00C, 1, 1, 60, 4) + frames.address(server)
    return [
        frames.udp(client, server, 30000, 53, struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + question),
        frames.udp(server, client, 53, 30000, struct.pack("!6H", 7, 0x8180, 1, 1, 0, 0) + question + answer),
    ]


def tls_hellos(client, server, name):
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
            ssl.MemoryBIO(), sent, server_hostname=name
        ).do_handshake()
    server_hello = bytes.fromhex("160303002a 02000026 0303") + bytes(range(32)) + bytes.fromhex("00 c02f 00")
    return frames.conversation(client, server, 30001, 443, sent.read(), server_hello)


def zeek_records(log, *folders):
    """The records of a log, without the fields that depend on the time or are drawn at random."""
    varying = {"ts", "uid", "duration", "rtt", "orig_fuids", "resp_fuids"}
    lines = [line for folder in folders for line in (folder / f"{log}.log").read_text().splitlines()]
    return Counter(
        json.dumps({key: value for key, value in json.loads(line).items() if key not in varying})
        for line in lines
    )


@pytest.mark.needs("zeek")
def test_two_zeek_workers_write_the_records_of_the_file(lab):
    ends = [(*frames.hosts(1000 + number), f"host{number}.example.org") for number in range(CONNECTIONS)]
    streams = samples.leaks(CONNECTIONS) + [tls_hellos(*each) for each in ends]
    queries, answers = zip(*(dns_exchange(*each) for each in ends), strict=True)
    # Zeek logs less if an answer comes in the microsecond of its query, which a replay could bring about.
    traffic = [*queries, *frames.interleave(streams), *answers]
    expected = {"conn": 3 * CONNECTIONS, "dns": CONNECTIONS, "http": CONNECTIONS, "ssl": CONNECTIONS}
    zeek = ["zeek", "--bare-mode", *(f"base/protocols/{log}" for log in expected), "LogAscii::use_json=T"]
    from_file, *workers = (folder_for_user(lab) for _ in range(3))

    daemon = start(lab, "feed:zeek,count=2")
    readers = [
        run_as_user(lab, daemon.control, f"zeek{n}", "env", "-C", folder, *zeek, "-i", f"feed:zeek{n}")
        for n, folder in enumerate(workers)
    ]
    lab.run("env", "-C", from_file, *zeek, "-r", pcap.write(lab.path("all.pcap"), traffic))
    for reader in readers:
        reader.wait_for_output("listening on")
    deliver(lab, daemon, traffic)
    for reader in readers:
        assert " 0 (0.00%) dropped" in reader.stop()
    for log, count in expected.items():
        assert zeek_records(log, from_file).total() == count
        assert zeek_records(log, *workers) == zeek_records(log, from_file)


@pytest.mark.needs("setcap")
@pytest.mark.parametrize(
    ("command", "cure"), [(["setcap", "cap_net_raw+ep"], "setcap -r"), (["chmod", "u+s"], "chmod ug-s")]
)
def test_a_program_that_would_ignore_the_library_is_refused_with_the_cure(lab, command, cure):
    privileged = shutil.copy("/bin/true", lab.path("privileged"))
    lab.run(*command, privileged)
    reader = run_as_user(lab, lab.path("absent.sock"), "feed:f", privileged)
    assert reader.wait() == 1
    assert str(privileged) in reader.output()
    assert cure in reader.output()


@pytest.mark.needs("tcpdump")
def test_a_reader_gets_neither_another_feed_nor_the_control_socket(lab):
    daemon = start(lab, "feed:f,count=2")
    reader = run_as_user(lab, daemon.control, "f0", "tcpdump", "-i", "feed:f1")
    assert reader.wait() == 1
    assert "feed:f1: this program may read only f0" in reader.output()
    reader = run_as_user(lab, daemon.control, "f0", "./headgatectl", "--control", daemon.control, "status")
    assert reader.wait() == 1
    assert "Permission denied" in reader.output()
    assert "no user" in daemon.ctl("run", "f0", "--user", f"not-{USER}", "--", "true", status=2)


@pytest.mark.needs("tcpdump")
def test_what_attach_prints_reads_the_feed(lab):
    daemon = start(lab, "feed:f,count=2,name=tools")
    text = daemon.ctl("attach", "tools")
    commands = [line.split() for line in text.splitlines() if line and not line.startswith("#")]
    assert [words[-1] for words in commands] == ["feed:f0", "feed:f1"]
    assert "systemctl enable --now headgate-feed@f1" in text
    lab.start(daemon.ctl_command()[0], *("tcpdump" if word == "zeek" else word for word in commands[0][1:]))
    variables = text.rpartition("env_vars=")[2].splitlines()[0].split(",")
    lab.start("env", *variables, "tcpdump", "-i", "feed:f1")
    daemon.wait_for_state("up")


def test_run_without_a_primary_needs_to_be_told_that_it_is_for_a_feed(lab):
    reader = run_as_user(lab, lab.path("absent.sock"), "f", "true")
    assert reader.wait() == 1
    assert "as run feed:NAME" in reader.output()
    run_as_user(lab, lab.path("absent.sock"), "feed:f", "true").succeed()
    run_as_user(lab, lab.path("absent.sock"), "f", "true", "-i", "feed:f").succeed()


@pytest.mark.parametrize(
    ("sensor", "cause"),
    [
        ("feed:f,size=1k", "size"),
        ("feed:f,size=2G", "size"),
        ("feed:a:b", "letters"),
        (f"feed:{'f' * 65}", "64"),
    ],
)
def test_a_bad_feed_is_refused(plain_lab, sensor, cause):
    check = plain_lab.start(program("headgate"), "--check", "-i", 0, "-s", sensor)
    assert check.wait() == 2
    assert cause in check.output().rpartition("': ")[2]
