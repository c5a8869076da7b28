"""How headgatectl shows a history that lies in a file."""

import json
import os
import subprocess
from datetime import UTC, datetime

from incidents import SERVER, STOP, ctl, records
from lab import program


def test_a_file_that_is_truncated_while_it_is_read_ends_the_answer_early(tmp_path):
    path = tmp_path / "history"
    path.write_text(STOP * 50_000)
    command = [program("headgatectl"), "history", "--history", path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as reader:
        # It cannot get further ahead than the pipe holds.
        lines = [reader.stdout.readline()]
        os.truncate(path, 0)
        lines += reader.stdout.readlines()
        assert f"left out: {50_000 - len(lines)}\n" in reader.stderr.read()
    assert (reader.returncode, set(lines)) == (0, {STOP})


def write_story(path, story):
    """Writes a day's history, and returns a function that gives the lines of `history` without their date."""
    with path.open("w") as file:
        for moment, event, fields in story:
            record = {"time": f"2020-06-01T{moment}.000000Z", "event": event, "version": 1, **fields}
            print(json.dumps(record, separators=(",", ":")), file=file)

    def told(*words):
        lines = ctl("history", *words, "--history", path).splitlines()
        return [line.removeprefix("2020-06-01 ") for line in lines]

    return told


def test_stranded_frames_are_told_apart_from_lost_ones(tmp_path):
    def loss(time, skipped, *counts):
        counts = [{"reason": reason, "frames": 5, "sensor": sensor} for reason, sensor in counts]
        return time, "loss", {"frames": 5 * len(counts), "skipped": skipped, "counts": counts}

    story = [
        loss("10:00:00", 0, ("stranded", "a"), ("shed", "a"), ("stranded", "b"), ("shed", "b")),
        loss("11:00:00", 2, ("stranded", "a")),
        loss("12:00:00", 2),
    ]
    assert write_story(tmp_path / "history", story)() == [
        "10:00:00.000  frames lost: 5 shed at a, 5 shed at b; "
        "frames waiting for a reader: 5 stranded at a, 5 stranded at b",
        "11:00:00.000  frames waiting for a reader: 5 stranded at a; 2 records skipped",
        "12:00:00.000  2 records skipped",
    ]


def test_a_host_is_shown_the_outages_that_stranded_frames(tmp_path):
    def stranded(time, sensor):
        return time, "loss", {"frames": 5, "counts": [{"reason": "stranded", "frames": 5, "sensor": sensor}]}

    def comes_up(time, sensor):
        return time, "sensor", {"sensor": sensor, "state": "up"}

    def goes_down(time, sensor):
        return time, "sensor", {"sensor": sensor, "state": "down", "cause": "nothing reads it"}

    story = [
        goes_down("08:00:00", "a"),
        comes_up("08:00:01", "a"),
        goes_down("09:00:00", "a"),
        goes_down("09:00:01", "c"),
        stranded("10:00:00", "a"),
        comes_up("10:00:01", "b"),
        comes_up("10:00:02", "a"),
        comes_up("10:00:03", "a"),
        stranded("11:00:00", "b"),
        ("11:00:01", "stop", {"stranded": 5}),
    ]
    assert write_story(tmp_path / "history", story)("10.0.0.1")[:-1] == [
        "09:00:00.000  sensor a is down: nothing reads it",
        "10:00:00.000  frames waiting for a reader: 5 stranded at a; this may have hit 10.0.0.1",
        "10:00:02.000  sensor a is up",
        "11:00:00.000  frames waiting for a reader: 5 stranded at b; this may have hit 10.0.0.1",
        "11:00:01.000  stopped; frames still waiting for a reader: 5",
    ]


def test_a_start_says_how_many_rules_there_are(tmp_path):
    rules = [{"count": 0, "checksum": "aa"}, {"group": "ids", "count": 2, "checksum": "bb"}]
    story = [("10:00:00", "start", {"program": "headgate", "release": "1.0.0", "rules": rules})]
    assert write_story(tmp_path / "history", story)() == [
        "10:00:00.000  headgate 1.0.0 started, with rules: 0, 2 for group ids (checksum bb)"
    ]


def test_a_host_with_records_at_other_times_is_not_said_to_have_none(tmp_path):
    ends = {"src_ip": "10.0.0.1", "dest_ip": SERVER, "reason": "shed", "sensor": "near"}
    told = write_story(tmp_path / "history", [("10:00:00", "connection", ends)])
    for limit in (("--since", "2020-06-01T11:00Z"), ("--until", "2020-06-01T09:00Z")):
        assert told("10.0.0.1", *limit)[0].startswith("No record within these times names 10.0.0.1.")


def test_loss_that_names_no_connection_is_shown_for_every_host(tmp_path):
    def loss(time, reason, **place):
        counts = [{"reason": reason, "frames": 5, **place}, {"reason": "shed", "frames": 7, "sensor": "far"}]
        return time, "loss", {"frames": 12, "skipped": 0, "counts": counts}

    ends = {"src_ip": "10.0.0.1", "dest_ip": SERVER, "reason": "shed", "sensor": "near"}
    story = [
        ("10:00:00", "connection", ends),
        loss("10:00:01", "shed", sensor="near"),
        loss("11:00:00", "shed", sensor="near"),
        *(loss(f"12:00:0{second}", "missed", input="eth1") for second in range(3)),
        loss("13:00:00", "lost", sensor="agent0"),
    ]
    path = tmp_path / "history"
    told = write_story(path, story)

    def doubts(host):
        return [
            f"12:00:02.000  frames lost: 15 missed at input eth1, in the 3s before; this may have hit {host}",
            f"13:00:00.000  frames lost: 5 lost at agent0; this may have hit {host}",
        ]

    assert told("10.0.0.1")[1:] == ["10:00:01.000  frames lost: 5 shed at near", *doubts("10.0.0.1")]
    assert told("10.0.0.2")[:-1] == doubts("10.0.0.2")
    assert len(records(path, "10.0.0.2")) == 4


def test_times_are_local_and_until_includes_its_minute(tmp_path):
    path, now = tmp_path / "history", datetime.now(UTC).strftime("%FT%T.%fZ")
    times = [f"2020-06-01T{time}Z" for time in ("12:04:59.999999", "12:05:00.000000", "12:05:59.500000")]
    lines = [f'{{"time":"{time}","event":"stop","version":1}}\n' for time in (*times, now)]
    path.write_text("".join([*lines[::-1], "damaged\n"]))

    def between(*words):
        return ctl("history", "--history", path, "--json", *words, zone="CET-2").splitlines(keepends=True)

    assert between() == lines
    assert between("--since", "2020-06-01 14:05", "--until", "2020-06-01 14:05") == lines[1:3]
    assert between("--until", "2020-06-01T13:05:59.4+01:00") == lines[:2]
    assert between("--since", "1h") == lines[3:]
    # Without a date, --until is the first such time after --since.
    assert between("--since", "2020-06-01 14:05:30", "--until", "14:05") == lines[2:3]
    assert between("--since", "2020-05-31 22:00", "--until", "14:04") == lines[:1]
    assert "which is after --until" in ctl("history", "--since", "1h", "--until", "2h", status=2)
    assert ctl("history", "--history", path, zone="CET-2").startswith("2020-06-01 14:04:59.999  stopped\n")
    assert "--since: 'noon' is no time" in ctl("history", "--since", "noon", status=2)
    assert "no IP address or prefix" in ctl("history", "server", status=2)
    assert "with no port" in ctl("history", "10.0.0.5:80", status=2)
