"""At each stated limit the programs work. Just past it they refuse, within caps on memory and CPU time.

256 sensors are in test_sensor_kinds.py, 9,216 bytes in test_pieces.py and 256 KiB in test_split.py.
"""

import ipaddress
import json
import os

import pytest

from lab import Counter, drops, frames, pcap, program
from splitting import Split, capture, command

CAPS = ["prlimit", f"--data={256 << 20}", "--cpu=10"]
SMALL = ["--no-huge", "-m", "512"]
LEAST = ["-i", "0", "-s", "ring:r"]
RULES, LIST_ENTRIES, CONNECTIONS = 100_000, 2_000_000, 64 << 20


def refusal(lab, status, *words):
    process = lab.start(*CAPS, *words)
    assert process.wait() == status, process.output()
    (line,) = [line for line in process.output().splitlines() if line.startswith("headgate")]
    return line


def daemon_refusal(lab, status, *options, ports=1):
    return refusal(lab, status, program("headgate"), *lab.eal(ports=quiet(ports)), *SMALL, "--", *options)


def quiet(count):
    return [f"net_null{number},no-rx=1" for number in range(count)]


def each(option, values):
    return [f"{option}={value}" for value in values]


def datagram(source):
    return frames.udp(str(source), "172.16.0.1", 4000, 53)


def rule_address(number):
    return ipaddress.ip_address("11.0.0.0") + 2 * number


def write_rules(lab, numbers):
    return lab.write("rules", "".join(f"drop from {rule_address(number)}\n" for number in numbers))


def write_list(lab):
    """Every other address from 12.0.0.0 to 12.78.31.198, so that no two entries merge."""
    block = "".join(f"@.{last}\n" for last in range(0, 200, 2))
    blocks = (block.replace("@", f"12.{n >> 8}.{n & 255}") for n in range(LIST_ENTRIES // 100))
    return lab.write("list", "".join(blocks))


def write_groups(lab, count):
    groups = {f"g{number}": {"sensors": f"ring:r{number}"} for number in range(count)}
    return lab.write("groups.yaml", json.dumps({"input": 0, "groups": groups}))


def test_16_inputs_among_32_ports_all_forward(lab):
    ports = [f"net_null{number}" for number in range(32)]
    options = [*each("--input", range(16)), *(f"--sensor=port:{number}" for number in range(16, 32))]
    daemon = lab.daemon(*options, "--flows=1k", ports=ports, eal=SMALL)
    ledger = daemon.wait_for(
        lambda ledger: (
            all(entry["received"] for entry in ledger["inputs"])
            and any(entry["delivered"] for entry in ledger["sensors"])
        ),
        "frames from every input",
    )
    assert (len(ledger["inputs"]), len(ledger["sensors"])) == (16, 16)
    daemon.stop()


def test_8_groups_each_get_every_frame(lab):
    daemon = lab.daemon("-c", write_groups(lab, 8), "--flows=1k", ports=[lab.memif()])
    counter = Counter(daemon, *(f"r{number}" for number in range(8)))
    assert not drops(lab.generate(daemon, "--count=200"))
    assert [totals.packets for totals in counter.finish().values()] == [200] * 8


def test_16_threads_and_the_longest_names_are_kept_whole(lab):
    """Two names that differ only in the last byte would collide if DPDK or the kernel cut them."""
    longest = {"ring": 28, "suricata": 8, "tap": 15}
    sensors = [f"{kind}:{last.rjust(size, kind[0])}" for kind, size in longest.items() for last in "xy"]
    sensors[2] += ",threads=16"
    daemon = lab.daemon("-i", 0, *each("--sensor", sensors), "--flows=1k", ports=[lab.memif()])
    ledger = lab.generate(daemon, "--count=400", "--flows=400", "--mix=uniform", read=False)
    assert len(ledger["sensors"]) == 21
    assert all(entry["delivered"] for entry in ledger["sensors"])
    assert sensors[5].removeprefix("tap:") in lab.run("ip", "link")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (each("--input", range(1, 17)), "at most 16"),
        (each("--output", (f"p{number}" for number in range(32))), "only 32 ports"),
        (["-s", "suricata:s,threads=17"], "from 1 to 16"),
        (["-s", "ring:" + "r" * 29], "at most 28 bytes"),
        (["-s", "ring:" + "r" * 27 + ",count=11"], "at most 28 bytes"),
        (["-s", "suricata:" + "s" * 9], "at most 8 bytes"),
        (["-s", "tap:" + "t" * 16], "at most 15 bytes"),
        (["-s", "ring:n,name=" + "n" * 128], "at most 127 bytes"),
        ([f"--flows={CONNECTIONS + 1}"], str(CONNECTIONS)),
    ],
)
def test_one_too_many_in_an_option(plain_lab, options, message):
    assert message in daemon_refusal(plain_lab, 2, *LEAST, *options)
    assert not (plain_lab.folder / "dpdk").exists()


def test_9_groups(plain_lab):
    assert "at most 8" in daemon_refusal(plain_lab, 2, "-c", write_groups(plain_lab, 9))


def test_33_ports_in_the_eal_flags(plain_lab):
    assert "32 ports" in daemon_refusal(plain_lab, 2, *LEAST, ports=33)


def test_the_last_of_100000_rules_applies_and_one_more_is_refused(plain_lab):
    rules = write_rules(plain_lab, range(RULES))
    sent = [datagram(rule_address(number)) for number in (0, RULES - 1, RULES)]
    assert Split(plain_lab.folder, sent, "--rules", rules).frames == sent[2:]
    assert "more than 100000 rules" in daemon_refusal(
        plain_lab, 2, *LEAST, "-F", "10.0.0.1", "--rules", rules
    )


def test_the_last_of_2000000_entries_applies_and_one_more_is_refused(plain_lab):
    entries = write_list(plain_lab)
    sent = [datagram(source) for source in ("12.0.0.0", "12.78.31.198", "12.78.31.199")]
    assert Split(plain_lab.folder, sent, rules=f"drop host list {entries}\n").frames == sent[2:]
    one = plain_lab.write("one", "13.0.0.1\n")
    rules = plain_lab.write("rules", f"drop host list {entries}\ndrop host list {one}\n")
    assert "more than 2000000 entries" in daemon_refusal(plain_lab, 2, *LEAST, "--rules", rules)


@pytest.mark.parametrize(
    ("option", "message"),
    [("--rules", "/dev/zero:1: a NUL byte"), ("--config", "/dev/zero: the file is larger than 1 MiB")],
)
def test_a_file_without_end(plain_lab, option, message):
    assert message in daemon_refusal(plain_lab, 2, *LEAST, option, "/dev/zero")


def test_a_table_for_64m_connections_costs_a_split_only_what_it_uses(plain_lab):
    sent = [datagram(rule_address(number)) for number in range(100)]
    source = pcap.write(plain_lab.path("in.pcap"), sent)
    process = plain_lab.start(*command(source, "-n", 1, "-w", "out", f"--flows={CONNECTIONS}"))
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    assert pcap.read(plain_lab.folder / "out/sensor-0.pcap") == sent
    assert usage.ru_maxrss < 1 << 20  # In KiB. The table takes 5 GiB.


@pytest.mark.parametrize("option", [f"--flows={CONNECTIONS}", "--buffers=64M"])
def test_more_than_the_memory_at_hand(plain_lab, option):
    assert f"lower {option.partition('=')[0]}" in daemon_refusal(plain_lab, 1, *LEAST, option)


def split_refusal(lab, frame, *options, caps=()):
    source = lab.path("in.pcap")
    source.write_bytes(capture([frame], snaplen=1 << 20))
    return refusal(lab, 1, *caps, *command(source, "-n", 2, "-w", "out", *options))


def test_a_split_in_too_little_memory(plain_lab):
    line = split_refusal(plain_lab, datagram("10.0.0.1"), "--flows=64M", caps=[f"--as={3 << 30}"])
    assert "lower --flows" in line


def test_a_captured_frame_past_256_kib(plain_lab):
    assert "262144" in split_refusal(plain_lab, bytes((256 << 10) + 1))
