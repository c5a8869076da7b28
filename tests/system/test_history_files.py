"""The history's files stay bounded and readable, whatever happens to the disk or the daemon."""

import fcntl
import json
import os
import signal
import stat

import pytest

from incidents import STOP, Box, ctl, files_of, records
from lab import drops, program, wait_until
from lab.disk import small_disk
from wiring import SINK, SMALL, datagrams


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


def test_a_full_disk_loses_no_frame_and_leaves_whole_lines(lab):
    disk = small_disk(lab, 64 << 10)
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


@pytest.mark.parametrize("rest", ["", STOP * 2, STOP[20:] + STOP])
def test_zeros_from_a_power_cut_stop_no_start(lab, rest):
    path = lab.write("history.jsonl", "\0" * 70_000 + rest)
    path.chmod(0o640)
    Box(lab, path=path).daemon.stop()
    assert [record["event"] for record in records(path)] == ["stop"] * bool(rest) + ["start", "stop"]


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


def test_a_reload_that_adds_a_sensor_names_no_option_as_changed(lab):
    path = lab.path("history.jsonl")
    config = lab.write("headgate.yaml", "sensors: [feed:a]")
    daemon = lab.daemon("-c", config, "-i", 0, "--history", path, SMALL, ports=["net_null0,no-rx=1"])
    config.write_text("sensors: [feed:a, feed:b]")
    daemon.ctl("reload")
    daemon.stop()
    (reload,) = records(path, event="reload")
    assert (len(reload["sensors"]), reload["options"]) == (1, [])


def test_the_environment_can_turn_the_history_off(lab):
    lab.environment["HEADGATE_HISTORY"] = "off"
    daemon = lab.daemon("-i", 0, "-s", SINK, SMALL, ports=["net_null0,no-rx=1"])
    assert "file" not in daemon.stats()["history"]


def test_a_foreign_file_at_the_packaged_path_stops_no_start(lab):
    packaged = lab.write("packaged.jsonl", "keep this")
    lab.environment["HEADGATE_HISTORY"] = str(packaged)
    daemon = lab.daemon("-i", 0, "-s", SINK, SMALL, ports=["net_null0,no-rx=1"])
    daemon.wait_for(lambda now: "is no history" in now["history"].get("fault", ""), "the alarm")
    daemon.ctl("reload")
    assert packaged.rename(lab.path("aside")).read_text() == "keep this"
    daemon.stop()
    assert records(packaged)[-1]["event"] == "stop"
