"""Drains and shunts on request outlast a restart or a crash."""

import os

import pytest

from lab import af_packet, drops, frames, program, wait_until
from lab.disk import small_disk
from wiring import SMALL, Reloadable, crash_and_restart, draining

SENSORS = ["tap:a,health=off", "tap:b,health=off"]
OPTIONS = ["-i", 0, *(f"--sensor={sensor}" for sensor in SENSORS), SMALL]
PAIR, CONNECTION = ["10.0.0.1", "10.0.0.2"], ["[2001:db8::1]:1", "[2001:db8::2]:65535", "udp"]


def shunts(daemon):
    return {
        (shunt["source"], shunt["group"]): shunt["seconds"]
        for shunt in daemon.request("shunt-list")["shunts"]
    }


def test_they_are_in_effect_after_a_crash_and_stay_ended(lab, mirror):
    daemon = lab.daemon(*OPTIONS, "-s", "tap:c,health=off,group=two words", ports=[af_packet(mirror.far)])
    daemon.ctl("shunt", "add", *PAIR)
    daemon.ctl("shunt", "add", *reversed(PAIR), "--for", "10m")
    daemon.ctl("shunt", "add", *CONNECTION, "--group", "two words")
    daemon.request("shunt-add", source="10.0.0.3", destination="10.0.0.4", seconds=0.001)
    daemon.ctl("drain", "a")
    crash_and_restart(daemon)
    assert draining(daemon) == ["a"]
    kept = shunts(daemon)
    assert kept.keys() == {("10.0.0.1", None), ("2001:db8::1", "two words")}
    assert 500 < kept["10.0.0.1", None] <= 600
    traffic = [
        frames.udp(*PAIR, 5, 6),
        *(frames.udp("2001:db8::2", "2001:db8::1", 65535, to) for to in (1, 2)),
    ]
    assert drops(lab.send(mirror.near, traffic, daemon)) == {"default.shunted": 1, "two words.shunted": 2}

    daemon.ctl("shunt", "del", *reversed(PAIR))
    daemon.ctl("resume", "a")
    crash_and_restart(daemon)
    assert not draining(daemon)
    assert shunts(daemon).keys() == {("2001:db8::1", "two words")}


def test_a_drain_ends_with_its_sensor(lab, mirror):
    site = Reloadable(lab, SENSORS, "-i", 0, ports=[af_packet(mirror.far)])
    site.daemon.ctl("drain", "a")
    site.reload(SENSORS[1:])
    site.reload(SENSORS)
    site.daemon.stop()
    site.daemon.start()
    assert not draining(site.daemon)


def test_the_folder_is_the_options_or_systemds_and_serves_one_daemon(lab, mirror):
    given, service = lab.folder / "made/for/it", lab.folder / "service"
    service.mkdir()
    lab.environment["STATE_DIRECTORY"] = str(service)
    for options in ([], ["--state", given]):
        daemon = lab.daemon(*OPTIONS, *options, ports=[af_packet(mirror.far)])
        daemon.ctl("drain", "b")
        if not options:
            daemon.stop()
    assert len([*service.iterdir()]) == 1
    assert "drain tap:b" in (given / "headgate.state").read_text()
    second = lab.start(program("headgate"), *lab.eal(), "--", *OPTIONS, "--state", given)
    assert second.wait() == 1
    assert "give each its own folder" in second.output()


def test_a_damaged_file_is_set_aside_and_stops_no_start(lab, mirror):
    file = lab.folder / "headgate.state"
    daemon = lab.daemon(*OPTIONS, "--state", lab.folder, ports=[af_packet(mirror.far)])
    daemon.ctl("drain", "a")
    daemon.ctl("shunt", "add", *PAIR)
    sound = file.read_bytes()
    for damaged, kept in [
        (b"", []),
        (os.urandom(5000), []),
        (sound.replace(b"state 1", b"state 2"), []),
        (sound.replace(b"10.0.0.2", b"10.0.0.3"), []),
        (sound[:-5], ["a"]),
    ]:
        daemon.process.kill()
        file.write_bytes(damaged)
        daemon.start()
        assert (draining(daemon), shunts(daemon)) == (kept, {})
        assert "headgate.state is damaged" in daemon.process.output()
        assert file.with_suffix(".state.damaged").read_bytes() == damaged
    daemon.stop()
    daemon.start()
    assert draining(daemon) == ["a"]
    assert "damaged" not in daemon.process.output()


def test_a_full_disk_delays_saving_and_nothing_else(lab, mirror):
    disk = small_disk(lab, 1 << 20)
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(2 << 20))
    daemon = lab.daemon(*OPTIONS, "--state", disk, ports=[af_packet(mirror.far)])
    daemon.ctl("drain", "a")
    assert "!! Drains and shunts are not being saved: No space" in daemon.ctl("status")
    (disk / "ballast").unlink()
    wait_until(lambda: "state_fault" not in daemon.stats(), "another attempt")
    crash_and_restart(daemon)
    assert draining(daemon) == ["a"]


def test_a_cut_file_on_a_full_disk_outlasts_every_crash(lab, mirror):
    disk = small_disk(lab, 1 << 20)
    daemon = lab.daemon(*OPTIONS, "--state", disk, ports=[af_packet(mirror.far)])
    daemon.ctl("drain", "a")
    daemon.ctl("shunt", "add", *PAIR)
    file = disk / "headgate.state"
    os.truncate(file, file.stat().st_size - 5)
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(2 << 20))
    for _ in range(2):
        crash_and_restart(daemon)
        assert draining(daemon) == ["a"]
