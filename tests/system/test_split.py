"""headgate-split's contract: formats, files, errors and signals."""

import gzip
import os
import pty
import resource
import signal
import struct
import subprocess

import pytest

from lab import frames, wait_until
from splitting import START, Record, Split, block, capture, command, packet, read, records, run, section
from wrapping import LINKS

TALKS = [frames.conversation(*frames.hosts(number), 4000, 80) for number in range(100)]
TRAFFIC = frames.interleave(TALKS)


def pcapng(items):
    """With time stamps in nanoseconds."""
    interface = block(1, struct.pack("<HHIHHB3xI", 1, 0, 0, 9, 1, 9, 0))
    return section() + interface + b"".join(packet(0, record) for record in items)


def written(folder):
    return sorted(record for path in folder.iterdir() for record in read(path))


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.pcap"
    path.write_bytes(capture(TRAFFIC))
    return path


def test_frames_keep_their_order_and_the_table_adds_up(tmp_path):
    split = Split(tmp_path, TRAFFIC)
    split.assert_whole_and_spread(TALKS)
    assert split.row("read") == len(TRAFFIC)
    for path, file in zip(split.paths, split.files, strict=True):
        assert file == sorted(file)
        assert split.row(path.name) == len(file)


FORMATS = {
    "microseconds": (1000, capture),
    "big-endian": (1000, lambda items: capture(items, order=">")),
    "nanoseconds": (1, lambda items: capture(items, tick=1)),
    "pcapng": (1, pcapng),
    "gzip": (1000, lambda items: gzip.compress(capture(items))),
    "gzipped pcapng": (1, lambda items: gzip.compress(pcapng(items))),
}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_keeps_bytes_times_and_lengths(tmp_path, name, piped):
    tick, encode = FORMATS[name]
    times = [START + 999 * tick, START - 5 * 10**9 + tick, 0, (2**32 - 1) * 10**9 + 7 * tick]
    items = [Record(time, frame[:50], 1500) for time, frame in zip(times, TRAFFIC, strict=False)]
    (tmp_path / "in").write_bytes(encode(items))
    done = run("-" if piped else "in", "-n", 2, "-w", "new/out", input=encode(items) * piped, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert written(tmp_path / "new/out") == sorted(items)
    magic = (tmp_path / "new/out/sensor-0.pcap").read_bytes()[:4]
    assert magic == capture([], tick=tick)[:4]


@pytest.mark.parametrize("link", LINKS)
def test_every_link_type_is_kept_and_placed_alike(tmp_path, link):
    ethernet = Split(tmp_path, TRAFFIC)
    other = Split(tmp_path, capture(map(LINKS[link], TRAFFIC), link))
    assert all(other.places[LINKS[link](frame)] == ethernet.places[frame] for frame in TRAFFIC)
    assert other.paths[0].read_bytes()[20:24] == struct.pack("<I", link)
    assert not Split(
        tmp_path, capture(map(LINKS[link], TRAFFIC), link), rules='drop bpf "tcp port 80"'
    ).frames


def test_frames_from_nothing_to_256_kib_survive_a_header_that_understates_them(tmp_path):
    sent = [TRAFFIC[0].ljust(size, b"x")[:size] for size in (0, 1, 13, 2049, 9217, 65536, 256 << 10)]
    assert Split(tmp_path, capture(sent, snaplen=1500)).frames == sent


def test_all_256_files_are_written_even_if_empty_and_257_are_refused(tmp_path, source):
    assert Split(tmp_path, [], count=256).files == [[]] * 256
    assert run(source, "-n", 257, "-w", tmp_path / "more").returncode == 2
    assert not (tmp_path / "more").exists()


@pytest.mark.parametrize("lost", [1, len(TRAFFIC[-1]), len(TRAFFIC[-1]) + 9])
def test_a_cut_capture_yields_every_whole_frame(tmp_path, lost):
    done = run("-", "-n", 2, "-w", tmp_path, input=capture(TRAFFIC)[:-lost])
    assert done.returncode == 1
    assert f"cut off in frame {len(TRAFFIC)}" in done.stderr
    assert written(tmp_path) == list(records(TRAFFIC[:-1]))


def test_cut_gzip_is_noticed_even_between_frames(tmp_path):
    done = run("-", "-n", 2, "-w", tmp_path, input=gzip.compress(capture(TRAFFIC))[:-4])
    assert done.returncode == 1
    assert "gzip data is cut off" in done.stderr
    assert written(tmp_path) == list(records(TRAFFIC))


@pytest.mark.parametrize(
    ("content", "options", "status", "cause"),
    [
        (None, [], 1, "No such file"),
        (b"", [], 1, "not a capture"),
        (b"some text that is no capture at all", [], 1, "not a capture"),
        (capture([], link=189), [], 1, "USB"),
        (capture([], link=101), ["--decap"], 2, "--decap"),
        (capture([]), ["-F", "10.0.0.8/28"], 2, "host bits"),
        (capture([]), ["--rules", "in"], 2, "in:1: a NUL byte"),
    ],
    ids=["missing", "empty", "text", "usb", "decap", "address", "rules"],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, content, options, status, cause):
    if content is not None:
        (tmp_path / "in").write_bytes(content)
    done = run("in", "-n", 2, "-w", "out", *options, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten_without_force(tmp_path, source):
    out = tmp_path / "out"
    out.mkdir()
    (out / "sensor-2.pcap").write_text("precious" * 99999)
    done = run(source, "-n", 4, "-w", out)
    assert done.returncode == 1
    assert "--force" in done.stderr
    assert [(path.name, path.read_text()) for path in out.iterdir()] == [
        ("sensor-2.pcap", "precious" * 99999)
    ]

    assert run(source, "-n", 4, "-w", out, "--force").returncode == 0
    assert written(out) == list(records(TRAFFIC))
    assert "sensor-2.pcap and any after it" in run(source, "-n", 2, "-w", out, "--force").stderr


@pytest.mark.parametrize("piped", [False, True])
def test_force_never_overwrites_the_input(tmp_path, source, piped):
    (tmp_path / "sensor-0.pcap").write_text("earlier")
    (tmp_path / "sensor-1.pcap").symlink_to(source)
    with source.open("rb") as file:
        done = run("-" if piped else source, "-n", 2, "-w", tmp_path, "--force", stdin=file)
    assert done.returncode == 2
    assert "is the capture being read" in done.stderr
    assert source.read_bytes() == capture(TRAFFIC)
    assert (tmp_path / "sensor-0.pcap").read_text() == "earlier"


def test_a_folder_that_cannot_be_made_is_named(source):
    done = run(source, "-n", 2, "-w", source / "out")
    assert done.returncode == 1
    assert f"{source}/out: Not a directory" in done.stderr


@pytest.mark.parametrize("laps", [1, 20], ids=["when closing", "midway"])
def test_a_file_that_cannot_grow_is_an_error(tmp_path, laps):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    done = run("-", "-n", 2, "-w", tmp_path, input=capture(TRAFFIC * laps), preexec_fn=limit)
    assert (done.returncode, done.stdout) == (1, "")
    assert "File too large, so the split is incomplete" in done.stderr


def test_progress_shows_on_a_terminal(tmp_path, source):
    screen, terminal = pty.openpty()
    subprocess.run(command(source, "-n", 2, "-w", tmp_path / "out"), stderr=terminal, check=True, timeout=60)
    os.close(terminal)
    assert b"frames read, 100%" in os.read(screen, 4096)
    os.close(screen)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_pipe_cleanly(tmp_path, number):
    """The pipe holds 64 KiB, so once the write returns the splitter has read the rest."""
    sent = TRAFFIC * 5
    with subprocess.Popen(command("-", "-n", 2, "-w", tmp_path), stdin=subprocess.PIPE) as process:
        process.stdin.write(capture(sent))
        process.stdin.flush()
        wait_until((tmp_path / "sensor-1.pcap").exists, "the files")
        process.send_signal(number)
        assert process.wait(timeout=30) == 0
    got = written(tmp_path)
    assert len(got) > len(sent) / 2
    assert got == list(records(sent))[: len(got)]
