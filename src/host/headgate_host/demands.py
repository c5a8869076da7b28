"""What a configuration file demands of the machine."""

import argparse
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import yaml

from .cpus import parse_cpus
from .errors import Refusal
from .plan import sensor_port
from .topology import PCI_ADDRESS, Nic, Topology

# One item of --lcores: lcores, or lcores@CPUs, each a number, a range or a list in brackets.
LCORE_ITEM = re.compile(r"(\([^)]*\)|[^,@]+)(?:@(\([^)]*\)|[^,]+))?")


@dataclass(frozen=True)
class Demands:
    forwarding: set[int]
    inputs: list[Nic]
    nics: list[Nic]
    megabytes: list[int]  # by node; empty if the file does not say


def _eal_options(flags: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-l", "--lcores", default="")
    parser.add_argument("-c", default="0")
    parser.add_argument("--main-lcore", type=int)
    parser.add_argument("--socket-mem", default="")
    parser.add_argument("-a", "--allow", action="append", default=[])
    return parser.parse_known_args(flags)[0]


def _forwarding_cpus(eal: argparse.Namespace) -> set[int]:
    mask = int(eal.c, 16)
    lcores = {cpu: {cpu} for cpu in range(mask.bit_length()) if mask >> cpu & 1}
    for numbers, cpus in LCORE_ITEM.findall(eal.lcores):
        for lcore in parse_cpus(numbers.strip("()")):
            lcores[lcore] = parse_cpus(cpus.strip("()")) or {lcore}
    if len(lcores) > 1:
        lcores.pop(min(lcores) if eal.main_lcore is None else eal.main_lcore, None)
    return set().union(*lcores.values())


def _listed(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _items(settings: dict[str, object], key: str) -> list[str]:
    """The key of a list may also be plural."""
    return _listed(settings.get(key, [])) + _listed(settings.get(f"{key}s", []))


def read_demands(path: Path, topology: Topology) -> Demands:
    try:
        # Any other loader takes 0000:00:03.0 for a number in base 60.
        settings = dict(yaml.load(path.read_bytes(), yaml.BaseLoader))
        eal = _eal_options(shlex.split(" ".join(_listed(settings.get("eal", [])))))
        forwarding = _forwarding_cpus(eal)
        groups = [settings, *map(dict, dict(settings.get("groups", {})).values())]
        megabytes = [int(size) for size in eal.socket_mem.split(",") if size]
    except (yaml.YAMLError, argparse.ArgumentError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise Refusal(f"{path}: cannot be understood ({cause}); see what 'headgate --check' says") from None

    def nics(names: list[str]) -> list[Nic]:
        addresses = filter(PCI_ADDRESS.fullmatch, (name.partition(",")[0] for name in names))
        return list(dict.fromkeys(topology.nic(address, str(path)) for address in addresses))

    inputs = _items(settings, "input")
    ports = [sensor_port(sensor) for group in groups for sensor in _items(group, "sensor")]
    every = nics(inputs + _items(settings, "output") + ports + eal.allow)
    return Demands(forwarding, nics(inputs) or every, every, megabytes)
