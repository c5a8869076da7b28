"""What headgate-split reads: several captures, compression, pcapng and clocks that step back."""

import bz2
import gzip
import lzma
import struct
import subprocess
from contextlib import closing

import pytest
from scapy.utils import RawPcapNgReader

from lab import frames
from splitting import (
    MILLISECOND,
    OWN,
    START,
    Record,
    Split,
    block,
    capture,
    gre,
    packet,
    read,
    records,
    run,
    section,
)
from wrapping import LINKS

TALKS = [frames.conversation(*frames.hosts(number), 4000, (80, 873)[number % 2]) for number in range(48)]
TRAFFIC = list(records(frames.interleave(TALKS)))
SECOND = 1000 * MILLISECOND


def interface(link, snaplen=0, resolution=9, offset=0, order="<"):
    return block(
        1, struct.pack(order + "HHIHHB3xHHq", link, 0, snaplen, 9, 1, resolution, 14, 8, offset), order
    )


def on_link(link, record):
    frame = LINKS[link](record.frame) if link != 1 else record.frame
    return Record(record.time, frame, len(frame))


def read_pcapng(path):
    """Link types and records, by scapy."""
    with closing(RawPcapNgReader(str(path))) as reader:
        return [
            (meta.linktype, Record(meta.tshigh << 32 | meta.tslow, data, meta.wirelen))
            for data, meta in reader
        ]


def split_files(folder, *contents, options=(), count=1, status=0):
    for number, content in enumerate(contents):
        (folder / f"in{number}").write_bytes(content)
    names = [f"in{number}" for number in range(len(contents))]
    done = run(*names, "-n", count, "-w", "out", "--force", *options, cwd=folder)
    assert done.returncode == status, done.stderr
    return done


def through(*command):
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


COMPRESSORS = [
    pytest.param(gzip.compress, id="gzip"),
    pytest.param(lzma.compress, id="xz"),
    pytest.param(bz2.compress, id="bzip2"),
    pytest.param(through("zstd"), id="zstd", marks=pytest.mark.needs("zstd")),
    pytest.param(through("lz4"), id="lz4", marks=pytest.mark.needs("lz4")),
]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_every_compression_is_read_and_a_cut_is_noticed(tmp_path, compress):
    sent = list(records([record.frame for record in TRAFFIC] * 10))
    data, output = capture(sent), tmp_path / "out/sensor-0.pcap"
    split_files(tmp_path, compress(data))
    assert read(output) == sent

    halves = compress(data[: len(data) // 2]), compress(data[len(data) // 2 :])
    assert run("-", "-n", 1, "-w", output.parent, "--force", input=b"".join(halves)).returncode == 0
    assert read(output) == sent

    done = split_files(tmp_path, b"".join(halves)[:-200], status=1)
    got = read(output)
    assert "cut off" in done.stderr
    assert len(got) > len(sent) / 4
    assert got == sent[: len(got)]


def test_captures_of_any_format_are_merged_by_time(tmp_path):
    ng = section() + interface(1) + b"".join(packet(0, record) for record in TRAFFIC[1::3])
    done = split_files(
        tmp_path, capture(TRAFFIC[2::3]), lzma.compress(ng), capture([]), capture(TRAFFIC[::3], tick=1)
    )
    assert read(tmp_path / "out/sensor-0.pcap") == TRAFFIC
    assert done.stderr == ""


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("snaplen", [None, 54])
def test_tcp_decides_between_legs_whose_stamps_are_equal(tmp_path, step, snaplen):
    talk = [Record(START, frame[:snaplen], len(frame)) for frame in TALKS[0]]
    legs = [
        [record for record in talk if frames.endpoints(record.frame).sport == port] for port in (4000, 80)
    ]
    split_files(tmp_path, *map(capture, legs[::step]))
    assert read(tmp_path / "out/sensor-0.pcap") == talk


def test_a_damaged_capture_costs_the_others_nothing(tmp_path):
    done = split_files(tmp_path, capture(TRAFFIC[:20:2])[:-1], capture(TRAFFIC[1::2]), status=1)
    assert "in0: the capture is cut off in frame 10" in done.stderr
    assert read(tmp_path / "out/sensor-0.pcap") == sorted(TRAFFIC[:18:2] + TRAFFIC[1::2])


def test_pcapng_interfaces_may_differ_in_snap_length_resolution_and_byte_order(tmp_path):
    one, two, three, four = TRAFFIC[:4]
    data = section() + interface(1, 65535) + interface(1, 128, resolution=6) + block(4, bytes(4))
    data += packet(0, one) + packet(1, two._replace(time=two.time // 1000))
    data += section(">") + interface(1, 50, 0x80 | 10, offset=7, order=">")
    data += packet(0, three._replace(time=1536), ">") + block(3, struct.pack(">I", 60) + four.frame[:50], ">")
    split_files(tmp_path, data)
    expected = [one, two, three._replace(time=8500 * MILLISECOND), Record(0, four.frame[:50], 60)]
    assert read(tmp_path / "out/sensor-0.pcap") == expected


@pytest.mark.parametrize("source", ["interfaces", "late interfaces", "captures"])
def test_several_link_types_give_pcapng(tmp_path, source):
    links = [1, 101, 127]
    sent = [
        (link, on_link(link, record))
        for n, record in enumerate(TRAFFIC)
        for link in [links[n * 3 // len(TRAFFIC)]]
    ]
    parts = [[record for its_link, record in sent if its_link == link] for link in links]
    blocks = [b"".join(packet(index, record) for record in part) for index, part in enumerate(parts)]
    contents = {
        "interfaces": [section() + b"".join(map(interface, links)) + b"".join(blocks)],
        "late interfaces": [
            section() + b"".join(interface(link) + blocks[n] for n, link in enumerate(links))
        ],
        "captures": [capture(part, link) for part, link in zip(parts, links, strict=True)],
    }
    (tmp_path / "rules").write_text('drop bpf "tcp port 873"')
    done = split_files(tmp_path, *contents[source], options=["--rules", "rules"], count=4)
    paths = sorted((tmp_path / "out").iterdir())
    assert [path.name for path in paths] == [f"sensor-{number}.pcapng" for number in range(4)]
    assert "sensor-3.pcapng" in done.stdout

    (tmp_path / "plain").mkdir()
    plain = Split(tmp_path / "plain", TRAFFIC, count=4, rules="drop proto tcp port 873")
    by_time = {entry[1].time: entry for entry in sent}
    assert [read_pcapng(path) for path in paths] == [
        [by_time[record.time] for record in file] for file in plain.files
    ]


def test_a_fragment_that_waits_keeps_its_link_type_and_an_unknown_one_is_carried(tmp_path):
    first, last = records(
        frames.fragments(gre(frames.udp("10.0.0.1", "10.0.0.2", 1, 2, bytes(600)), *OWN), 400, 1)
    )
    usb = Record(START, b"usb", 3)
    data = section() + interface(189) + interface(1) + interface(101)
    (tmp_path / "rules").write_text("drop proto udp")
    data += packet(2, on_link(101, last)) + packet(0, usb) + packet(1, first)
    split_files(tmp_path, data, options=["--rules", "rules"])
    assert read_pcapng(tmp_path / "out/sensor-0.pcapng") == [(189, usb)]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (packet(0, TRAFFIC[1])[:-5], "cut off in frame 2"),
        (packet(1, TRAFFIC[1]), "not described"),
        (struct.pack("<III", 6, 1 << 30, 0), "impossible length"),
        (block(6, struct.pack("<5I", 0, 0, 0, 99, 99)), "longer than its block"),
        (interface(1, resolution=99), "too fine"),
    ],
    ids=["cut", "interface", "block", "packet", "resolution"],
)
def test_damaged_pcapng_yields_the_frames_before_the_damage(tmp_path, damage, cause):
    done = split_files(tmp_path, section() + interface(1) + packet(0, TRAFFIC[0]) + damage, status=1)
    assert cause in done.stderr
    assert read(tmp_path / "out/sensor-0.pcap") == TRAFFIC[:1]


def at(frame, *times):
    return [Record(START + time, frame, len(frame)) for time in times]


@pytest.mark.parametrize("gap", [2 * MILLISECOND, SECOND])
def test_dedup_goes_on_from_where_the_clock_steps_back(tmp_path, gap):
    times = [number * gap for number in range(10)] * 2
    sent = at(TALKS[0][0], *(time + delay for time in times for delay in (0, 5000)))
    assert Split(tmp_path, sent, "--dedup", "1ms", count=1).files[0] == sent[::2]


def test_timeouts_go_on_after_a_step_back_but_one_stray_stamp_ends_nothing(tmp_path):
    data, hour = TALKS[0][3], 3600 * SECOND
    options = ["--shunt-after", 1, "--flow-timeout", "1m"]
    stepped = at(data, hour, hour + SECOND, 0, SECOND, 200 * SECOND)
    assert Split(tmp_path, stepped, *options, count=1).files[0] == [stepped[0], stepped[-1]]
    stray = at(data, hour, 0, hour + SECOND)
    assert Split(tmp_path, stray, *options, count=1).files[0] == stray[:1]
