"""The YAML, rules and lists that worked with the first release still work."""

import shutil

import pytest

from lab import pcap, program
from recordings import KEYS, RELEASE, table
from splitting import Split, run

# These examples show only the sensors, so the command line gives the input.
WITHOUT_INPUT = [
    "docs-ipfixprobe-1",
    "docs-ipfixprobe-2",
    "docs-overload-1",
    "docs-suricata-1",
    "docs-zeek-1",
]
FOR_BOTH = [
    *("headgate", "agent", "man-headgate", "docs-configuration-1", "docs-configuration-2"),
    *("docs-migrating-1", "docs-sensors-1", "every-key", "other-values", "auto", *WITHOUT_INPUT),
]
DROPPED = table("rules/dropped.yaml")


@pytest.mark.parametrize(
    ("name", "file"),
    [(name, file) for name in ("headgate", "headgate-agent") for file in FOR_BOTH]
    + [("headgate-agent", "agent-ring")],
)
def test_a_yaml_file_loads(plain_lab, name, file):
    options = ["-i", 0] if file in WITHOUT_INPUT else []
    plain_lab.run(program(name), "-c", RELEASE / f"yaml/{file}.yaml", *options, "--check")


def test_the_splitter_reads_the_daemons_file(tmp_path):
    assert Split(tmp_path, KEYS, "-c", RELEASE / "yaml/headgate.yaml").frames == KEYS


def test_the_splitter_reads_its_own_keys(tmp_path):
    shutil.copy(RELEASE / "yaml/split.yaml", tmp_path)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/sensor-0.pcap").write_text("to be overwritten")
    done = run(RELEASE / "placement/keys.pcap", "-c", "split.yaml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    parts = [pcap.read(path) for path in (tmp_path / "parts").iterdir()]
    assert (len(parts), sum(map(len, parts))) == (3, len(KEYS))


@pytest.mark.parametrize("file", DROPPED)
def test_a_rules_file_drops_the_same_frames(tmp_path, file):
    traffic = pcap.read(RELEASE / "rules/traffic.pcap")
    passed = Split(tmp_path, traffic, "--rules", RELEASE / "rules" / file, count=1).frames
    assert [number for number, frame in enumerate(traffic, 1) if frame not in passed] == DROPPED[file]
