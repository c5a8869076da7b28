"""Runs headgate's programs and real sensors in a private network, for the tests, demo and benchmarks.

with Lab() as lab:
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", "0", "-s", "ring:r", ports=[af_packet(mirror.far)])
    counter = Counter(daemon, "r")
    lab.send(mirror.near, frames.conversation("10.0.0.1", "172.16.0.1", 4000, 80), daemon)
    assert counter.finish()["r"].packets == daemon.rest()["received"]
"""

from .build import BUILD, ROOT, program
from .cluster import Cluster
from .lab import Lab
from .ledger import Ledger, check_balance, drops, sensor
from .network import Cable, Network, af_packet
from .primary import Primary
from .process import LabError, Process, wait_until
from .readers import Counter, Ipfixprobe, Suricata
from .sandbox import missing_privilege

__all__ = [
    "BUILD",
    "ROOT",
    "Cable",
    "Cluster",
    "Counter",
    "Ipfixprobe",
    "Lab",
    "LabError",
    "Ledger",
    "Network",
    "Primary",
    "Process",
    "Suricata",
    "af_packet",
    "check_balance",
    "drops",
    "missing_privilege",
    "program",
    "sensor",
    "wait_until",
]
