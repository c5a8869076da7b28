"""pcap: sensors never overwrite a file, never stop a start, and delete only their own."""

import shutil

import pytest

from lab import af_packet, drops, pcap, program, sensor, wait_until
from lab.disk import small_disk
from wiring import SMALL, Reloadable, datagrams


@pytest.fixture
def folder(lab):
    (lab.folder / "captures").mkdir()
    return lab.folder / "captures"


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize(("name", "numbered"), [("a.pcap", "a.{}.pcap"), ("a", "a.{}"), (".a", ".a.{}")])
def test_each_start_after_a_crash_takes_the_next_free_name(lab, folder, mirror, name, numbered):
    (folder / numbered.format(1)).write_text("somebody's")
    daemon = lab.daemon("-i", 0, "-s", f"pcap:{folder / name},name=p", SMALL, ports=[af_packet(mirror.far)])
    lab.send(mirror.near, datagrams(3), daemon)
    daemon.process.kill()
    daemon.start()
    ledger = lab.send(mirror.near, datagrams(5), daemon)
    assert sensor(ledger, "p")["file"] == str(folder / numbered.format(2))
    assert str(folder / numbered.format(2)) in daemon.ctl("attach", "p")
    assert pcap.read(folder / name) == datagrams(3)
    assert (folder / numbered.format(1)).read_text() == "somebody's"
    assert pcap.read(folder / numbered.format(2)) == datagrams(5)


def test_size_rotates_between_records_and_loses_none(lab, folder, mirror):
    daemon = lab.daemon("-i", 0, "-s", f"pcap:{folder}/a.pcap,size=2k", SMALL, ports=[af_packet(mirror.far)])
    traffic = datagrams(1, size=1900) + datagrams(150, size=100) + datagrams(2, size=1930)
    assert not drops(lab.send(mirror.near, traffic, daemon))
    files = [folder / "a.pcap", *(folder / f"a.{number}.pcap" for number in range(1, len(names(folder))))]
    assert [frame for file in files for frame in pcap.read(file)] == traffic
    assert all(file.stat().st_size <= 2000 for file in files[:-2])
    assert [len(pcap.read(file)) for file in files] == [1, *[12] * 12, 6, 1, 1]


def test_files_keeps_the_newest_of_its_own_over_restarts_and_reloads(lab, folder, mirror):
    pcap.write(folder / "a.pcap", datagrams(1))
    target = f"pcap:{folder}/a.pcap,size=1k"
    site = Reloadable(lab, [f"{target},files=3"], "-i", 0, ports=[af_packet(mirror.far)])
    lab.send(mirror.near, datagrams(1, size=900), site.daemon)
    shutil.copy(folder / "a.1.pcap", folder / "a.99.pcap")
    lab.send(mirror.near, datagrams(10, size=900), site.daemon)
    others = {"a.pcap", "a.99.pcap"}
    assert names(folder) == others | {"a.9.pcap", "a.10.pcap", "a.11.pcap"}

    site.daemon.process.kill()
    site.daemon.start()
    wait_until(lambda: names(folder) == others | {"a.10.pcap", "a.11.pcap", "a.12.pcap"}, "a deletion")
    site.reload([f"{target},files=1"])
    wait_until(lambda: names(folder) == others | {"a.12.pcap"}, "two more")


def test_a_full_disk_stops_no_start(lab, mirror):
    disk = small_disk(lab, 1 << 20)
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(2 << 20))
    daemon = lab.daemon("-i", 0, "-s", f"pcap:{disk}/a.pcap", SMALL, ports=[af_packet(mirror.far)])
    assert drops(lab.send(mirror.near, datagrams(5), daemon)) == {"default.send_failed": 5}
    (disk / "ballast").unlink()
    lab.send(mirror.near, datagrams(7), daemon)
    assert pcap.read(disk / "a.pcap") == datagrams(7)


def test_a_missing_folder_stops_no_other_sensor_and_is_used_once_it_is_there(lab, folder, mirror):
    sensors = [
        "-s",
        f"pcap:{folder}/a.pcap,name=late,size=1k,files=2",
        "-s",
        f"pcap:{lab.path('b.pcap')},name=b",
    ]
    daemon = lab.daemon("-i", 0, *sensors, SMALL, ports=[af_packet(mirror.far)])
    lab.send(mirror.near, datagrams(20, size=900), daemon)
    daemon.stop()
    newest = max(int(path.suffixes[0][1:]) for path in folder.iterdir())
    away = folder.rename(lab.path("away"))

    assert f"cannot create {folder}/a.pcap: No such file" in daemon.start().output()
    ledger = lab.send(mirror.near, datagrams(20), daemon)
    assert (sensor(ledger, "late")["state"], sensor(ledger, "b")["delivered"]) == ("down", 20)
    daemon.ctl("reload")
    away.rename(folder)
    daemon.wait_for_state("up")
    late = sensor(lab.send(mirror.near, datagrams(10, first=100), daemon), "late")
    assert late["file"] == f"{folder}/a.{newest + 1}.pcap"
    assert len(pcap.read(folder / f"a.{newest + 1}.pcap")) == late["delivered"] > 0


def test_a_missing_folder_is_refused_if_there_is_no_other_sensor(lab, folder):
    options = ["-i", 0, "-s", f"pcap:{folder}/missing/a.pcap", SMALL]
    refused = lab.start(program("headgate"), *lab.eal(ports=["net_null0,no-rx=1"]), "--", *options)
    assert (refused.wait(), "cannot create" in refused.output()) == (2, True)


def test_what_is_no_ordinary_file_is_refused(lab, folder):
    site = Reloadable(lab, [f"pcap:{folder}/a.pcap"], "-i", 0, ports=[lab.memif()])
    assert "not an ordinary file" in site.reload([f"pcap:{folder}"], status=2)
