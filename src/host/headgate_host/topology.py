"""Cores, memory and NICs, from hwloc's description of a machine."""

import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .errors import Refusal
from .system import run

LSTOPO = "lstopo-no-graphics --of xml --disallowed --filter cache:none --filter bridge:none"
ETHERNET_CLASS = "0200"
BROADCOM, MELLANOX = "14e4", "15b3"
PCI_ADDRESS = re.compile(r"(?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", re.IGNORECASE)


def is_interface_name(name: str) -> bool:
    """Whether headgate takes a port of this name for a kernel interface."""
    return bool(re.fullmatch(r"(?!net_|\d+$)[^\s/:]{1,15}", name))


@dataclass(frozen=True)
class Core:
    node: int
    cpus: tuple[int, ...]  # its hyperthreads, lowest first


@dataclass(frozen=True)
class Node:
    megabytes: int
    gigabyte_pages: bool


@dataclass(frozen=True)
class Nic:
    address: str
    node: int
    interfaces: tuple[str, ...]
    mac: str  # "" without a kernel driver
    pci_id: str  # its vendor and device, such as 8086:1592
    kernel: bool = False  # It is read through a kernel interface, whose name is its address.

    @property
    def vendor(self) -> str:
        return self.pci_id.partition(":")[0]

    @property
    def bifurcated(self) -> bool:
        """DPDK drives it through its kernel driver, not through vfio-pci."""
        return self.vendor == MELLANOX

    def __str__(self) -> str:
        if self.kernel:
            return f"{self.address} (kernel interface, node {self.node})"
        return f"{self.address} ({', '.join([*self.interfaces, f'node {self.node}'])})"


@dataclass(frozen=True)
class Topology:
    nodes: dict[int, Node]
    cores: list[Core]  # by their lowest CPU
    nics: list[Nic]
    kernel_interfaces: frozenset[str] = frozenset()  # These stay with the kernel, even those of a card.

    def leaving_to_kernel(self, names: Iterable[str]) -> "Topology":
        """Only the names of cards' interfaces make a difference."""
        of_cards = {interface for nic in self.nics for interface in nic.interfaces}
        interfaces = of_cards & {name.partition(",")[0] for name in names}
        return replace(self, kernel_interfaces=self.kernel_interfaces | interfaces)

    def _kernel_interface(self, name: str) -> Nic:
        card = next((nic for nic in self.nics if name in nic.interfaces), None)
        return Nic(
            name, card.node if card else self.cores[0].node, (name,), card.mac if card else "", "", True
        )

    def nic(self, name: str, where: str) -> Nic:
        """Finds a NIC by its PCI address or the name of its interface. One without a card is the kernel's."""
        if name in self.kernel_interfaces:
            return self._kernel_interface(name)
        for nic in self.nics:
            if name.lower() in (nic.address, nic.address.removeprefix("0000:")) or name in nic.interfaces:
                return nic
        if any(name == interface for _, interface in socket.if_nameindex()):
            return self._kernel_interface(name)
        known = ", ".join(map(str, self.nics))
        cure = f"choose from {known}" if known else "this machine has none"
        raise Refusal(f"{where}: {name!r} is no PCI Ethernet card or kernel interface; {cure}")


def _objects(parent: Element, kind: str) -> list[Element]:
    return parent.findall(f".//object[@type='{kind}']")


def _first_node(element: Element) -> int:
    """hwloc writes a set as 32-bit words, highest first, and leaves those that are zero empty."""
    words = element.attrib["nodeset"].split(",")
    mask = int("".join(word.removeprefix("0x").zfill(8) for word in words), 16)
    return (mask & -mask).bit_length() - 1


def _node(element: Element) -> Node:
    sizes = {int(page.attrib["size"]) for page in element.findall("page_type")}
    return Node(int(element.get("local_memory", 0)) >> 20, 1 << 30 in sizes)


def _core(element: Element) -> Core:
    cpus = sorted(int(thread.attrib["os_index"]) for thread in _objects(element, "PU"))
    return Core(_first_node(element), tuple(cpus))


def _nics(element: Element, node: int) -> list[Nic]:
    """A device is as local as its closest ancestor that has CPUs."""
    if element.get("pci_type", "").startswith(ETHERNET_CLASS):
        macs = {
            device.attrib["name"]: address.attrib["value"]
            for device in _objects(element, "OSDev")
            for address in device.findall("info[@name='Address']")
        }
        pci_id = element.attrib["pci_type"].split()[1].strip("[]")
        return [Nic(element.attrib["pci_busid"], node, tuple(macs), next(iter(macs.values()), ""), pci_id)]
    if "nodeset" in element.attrib:
        node = _first_node(element)
    return [nic for child in element.findall("object") for nic in _nics(child, node)]


def load_topology(recorded: Path | None) -> Topology:
    """This machine's, or the one in a file that lstopo wrote."""
    # hwloc's x86 part runs on every CPU in turn, and would wait for ever behind a SCHED_FIFO lcore.
    text = recorded.read_bytes() if recorded else run("env", "HWLOC_COMPONENTS=-x86", *LSTOPO.split())
    try:
        machine = ElementTree.fromstring(text)
        nodes = {int(node.attrib["os_index"]): _node(node) for node in _objects(machine, "NUMANode")}
        cores = sorted(map(_core, _objects(machine, "Core")), key=lambda core: core.cpus[0])
        if not cores or any(core.node not in nodes for core in cores):
            raise ValueError("it has no cores with memory")
        return Topology(nodes, cores, sorted(_nics(machine, 0), key=lambda nic: nic.address))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        where = recorded or "lstopo"
        raise Refusal(f"{where}: not a topology ({error}); record one with '{LSTOPO}'") from None
