"""What a configuration file demands of the machine."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

from .cpus import parse_cpus
from .document import Document, eal_words, items, not_understood, read_document, sensors
from .plan import sensor_port
from .topology import PCI_ADDRESS, Nic, Topology, is_interface_name

# One item of --lcores: lcores, or lcores@CPUs, each a number, a range or a list in brackets.
LCORE_ITEM = re.compile(r"(\([^)]*\)|[^,@]+)(?:@(\([^)]*\)|[^,]+))?")


@dataclass(frozen=True)
class Demands:
    forwarding: set[int]
    inputs: list[Nic]
    nics: list[Nic]
    megabytes: list[int]  # by node; empty if the file does not say
    interfaces: list[str]  # that stay with the kernel
    needs_hugepages: bool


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


def _read_eal(file: Document) -> tuple[argparse.Namespace, set[int], list[int]]:
    try:
        eal = _eal_options(eal_words(file.settings))
        return eal, _forwarding_cpus(eal), [int(size) for size in eal.socket_mem.split(",") if size]
    except (argparse.ArgumentError, ValueError) as error:
        raise not_understood(file.path, error) from None


def forwarding_cpus(file: Document) -> set[int]:
    """Empty if the file names no lcores."""
    return _read_eal(file)[1]


def port_names(file: Document) -> list[str]:
    ports = items(file.settings, "input") + items(file.settings, "output")
    return [name.partition(",")[0] for name in [*ports, *map(sensor_port, sensors(file.settings))]]


def read_demands(path: Path, topology: Topology) -> Demands:
    file = read_document(path)
    eal, forwarding, megabytes = _read_eal(file)

    def nics(names: list[str]) -> list[Nic]:
        addresses = filter(PCI_ADDRESS.fullmatch, (name.partition(",")[0] for name in names))
        return list(dict.fromkeys(topology.nic(address, str(path)) for address in addresses))

    inputs = items(file.settings, "input")
    every = nics(port_names(file) + eal.allow)
    interfaces = list(dict.fromkeys(filter(is_interface_name, port_names(file))))
    has_rings = any(sensor.lower().startswith(("ring:", "suricata:")) for sensor in sensors(file.settings))
    return Demands(
        forwarding, nics(inputs) or every, every, megabytes, interfaces, bool(every or megabytes or has_rings)
    )
