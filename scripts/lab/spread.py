"""Measures how evenly traffic with a few elephant flows is spread over the sensors."""

from .lab import Lab
from .ledger import drops
from .process import LabError, Word

SENSORS = 8


def busiest_over_mean(lab: Lab, packets: int, *options: Word, seed: int = 1) -> float:
    """The packets of the busiest of 8 sensors over the mean, when three connections carry 62% of them."""
    sensors = [f"--sensor=agent:02:00:00:00:77:{number:02x},health=off" for number in range(SENSORS)]
    daemon = lab.daemon("-i", 0, "-o", 1, *sensors, *options, ports=[lab.memif(), "net_null0,no-rx=1"])
    ledger = lab.generate(daemon, "--mix=elephants", "--size=64", f"--count={packets}", f"--seed={seed}")
    daemon.stop()
    if drops(ledger).keys() - {"default.shunted"}:
        raise LabError(f"frames were lost: {drops(ledger)}")
    loads: list[int] = [entry["delivered"] for entry in ledger["sensors"]]
    return max(loads) * SENSORS / sum(loads)
