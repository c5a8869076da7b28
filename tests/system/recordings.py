"""What the first release read, sent and chose. tests/release/README.md describes the files."""

import yaml

from lab import ROOT, pcap

RELEASE = ROOT / "tests/release"
KEYS = pcap.read(RELEASE / "placement/keys.pcap")


def table(name):
    return yaml.safe_load((RELEASE / name).read_text())


def sensors_of_keys(shares):
    """For each frame of KEYS, the position of the one share that holds it."""
    assert sorted(frame for share in shares for frame in share) == sorted(KEYS)
    position = {frame: number for number, share in enumerate(shares) for frame in share}
    return [position[frame] for frame in KEYS]
