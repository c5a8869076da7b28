"""Each key lands on the sensor that the first release chose, so that an upgrade moves no conversation."""

import shutil

import pytest

from lab import Counter, Suricata, af_packet, drops, frames, samples
from recordings import KEYS, RELEASE, sensors_of_keys, table
from splitting import Split
from wiring import SMALL, WRAPPED, listen, mac

SPLIT, LIVE = table("placement/split.yaml"), table("placement/live.yaml")


def split_places(folder, options):
    count, *others = options.split()
    split = Split(folder, KEYS, *others, count=int(count))
    return sensors_of_keys([[record.frame for record in file] for file in split.files])


def live_places(lab, name, file):
    """For each group, the position of the sensor that gets each key. The ledger tells, frame by frame."""
    cable = lab.network.cable("input")
    ports = [af_packet(cable.far), *(f"net_null{number},no-rx=1" for number in range(5))]
    # The captures are made beside the file.
    config = shutil.copy(RELEASE / "placement" / file, lab.folder)
    start = lab.daemon if name == "headgate" else lab.agent
    primary = start("-i", 0, "-o", 1, "-c", config, SMALL, ports=ports)
    wrapper = b"" if name == "headgate" else mac(cable.mac) + frames.MACS[:6] + WRAPPED.to_bytes(2, "big")

    # A sensor without a reader would go down, and its keys would move.
    def targets(kind):
        identities = (entry["identity"].split(":", 1) for entry in primary.stats()["sensors"])
        return [target for its_kind, target in identities if its_kind == kind]

    if targets("ring"):
        Counter(primary, *targets("ring"))
    if targets("suricata"):
        Suricata(primary, "ids", lab.write("leak.rules", samples.RULES))
    listeners = [listen(lab, tap) for tap in targets("tap")]
    before = primary.wait_for_state("up")

    places = {group: [] for group in before["groups"]}
    with lab.network.socket(cable.near) as link:
        for frame in KEYS:
            link.send(wrapper + frame)
            after = primary.rest(before["received"] + 1, read=False)
            for group, chosen in places.items():
                gains = [
                    new["delivered"] - old["delivered"]
                    for old, new in zip(before["sensors"], after["sensors"], strict=True)
                    if new["group"] == group
                ]
                chosen.append(gains.index(1))
            before = after
    for listener in listeners:
        listener.close()
    assert not drops(before)
    return places


@pytest.mark.parametrize("options", SPLIT)
def test_the_splitter_chooses_the_same_files(tmp_path, options):
    assert split_places(tmp_path, options) == SPLIT[options]


@pytest.mark.parametrize("name", ["headgate", "headgate-agent"])
@pytest.mark.parametrize(
    "file", ["kinds.yaml", pytest.param("suricata.yaml", marks=pytest.mark.needs("suricata"))]
)
def test_a_primary_chooses_the_same_sensors(lab, name, file):
    assert live_places(lab, name, file) == LIVE[file][name]
