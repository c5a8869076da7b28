"""Compares the running machine with what headgate needs of it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .cpus import format_cpus, parse_cpus
from .demands import Demands
from .nic_software import lacks
from .realtime import isolated_cpus
from .system import System, pci_folder
from .topology import Nic, Topology

APPLY = "run 'headgate-host apply' and reboot"
# What VFIO tolerates in an IOMMU group that it is to take.
HARMLESS_DRIVERS = ("", "vfio-pci", "pci-stub", "pcieport")
# These need no IOMMU.
UIO_DRIVERS = ("uio_pci_generic", "igb_uio")
IFF_UP = 1
STORAGE_CLASS = "0x01"
NO_IOMMU_MODE = "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode"


class Finding(NamedTuple):
    level: str  # FAIL keeps headgate from starting; warn costs speed
    topic: str
    text: str
    cure: str = ""

    def __str__(self) -> str:
        return f"{self.level:<5} {self.topic:<13} {self.text}" + (
            f"\n{'cure:':>19} {self.cure}" * bool(self.cure)
        )


def _node_megabytes(system: System, node: int) -> int:
    folder = f"/sys/devices/system/node/node{node}/hugepages"
    return sum(
        int(system.read(f"{folder}/{name}/nr_hugepages")) * int(name.removeprefix("hugepages-")[:-2]) >> 10
        for name in system.names(folder)
    )


def _hugepages(system: System, topology: Topology, demands: list[Demands]) -> Iterator[Finding]:
    need = sum((Counter(dict(enumerate(demand.megabytes))) for demand in demands), Counter[int]())
    have = Counter({node: _node_megabytes(system, node) for node in topology.nodes})
    input_nodes = {nic.node for demand in demands for nic in demand.inputs}
    if demands and not any(demand.needs_hugepages for demand in demands):
        yield Finding("ok", "hugepages", "none are needed")
        return
    if not have.total():
        yield Finding("FAIL", "hugepages", "none are reserved", APPLY)
        return
    for node in sorted(have | need | Counter(input_nodes)):
        text = f"{have[node]} MB on node {node}"
        if have[node] < need[node]:
            yield Finding("FAIL", "hugepages", f"{text}, where {need[node]} MB are asked for", APPLY)
        elif not have[node]:
            yield Finding("warn", "hugepages", f"{text}, which has an input", APPLY)
        else:
            yield Finding("ok", "hugepages", text)
    if " hugetlbfs " not in system.read("/proc/mounts"):
        yield Finding("FAIL", "hugepages", "hugetlbfs is not mounted", "systemctl start dev-hugepages.mount")


def _driver(system: System, address: str) -> str:
    return system.link(f"{pci_folder(address)}/driver")


def _has_iommu(system: System) -> bool:
    """In its no-IOMMU mode, VFIO makes up groups of its own."""
    groups = "/sys/kernel/iommu_groups"
    return any(system.read(f"{groups}/{group}/name") != "vfio-noiommu" for group in system.names(groups))


def _runs_without_iommu(system: System, nic: Nic) -> bool:
    driver = _driver(system, nic.address)
    return driver in UIO_DRIVERS or (driver == "vfio-pci" and system.read(NO_IOMMU_MODE) == "Y")


def _units_learn_physical_addresses(system: System) -> bool:
    drop_ins = system.path("/etc/systemd/system").glob("headgate*.service.d/*.conf")
    return any("CAP_SYS_ADMIN" in path.read_text() for path in drop_ins)


def _iommu(system: System, nics: list[Nic]) -> Finding:
    taken = [nic for nic in nics if not nic.bifurcated]
    on_uio = any(_driver(system, nic.address) in UIO_DRIVERS for nic in taken)
    if _has_iommu(system) and not on_uio:
        return Finding("ok", "IOMMU", "on")
    cure = f"turn on VT-d or AMD-Vi in the firmware, {APPLY}"
    if not taken:
        return Finding("warn", "IOMMU", "off, and vfio-pci needs it", cure)
    if not on_uio and not all(_runs_without_iommu(system, nic) for nic in taken):
        cure += "; where there is none, see 'Without an IOMMU' in nics.md"
        return Finding("FAIL", "IOMMU", "off, and vfio-pci needs it", cure)
    if not _units_learn_physical_addresses(system):
        cure = "copy no-iommu.conf from /usr/share/doc/headgate/examples into the unit's drop-in folder"
        return Finding("FAIL", "IOMMU", "not used, and the units' sandbox hides physical addresses", cure)
    return Finding("warn", "IOMMU", "not used, so the NICs can write anywhere in memory", cure)


def _binding(system: System, nic: Nic) -> Finding:
    driver = _driver(system, nic.address)
    text = f"{nic} is on {driver or 'no driver'}"
    if nic.bifurcated:
        if driver in HARMLESS_DRIVERS:
            return Finding("FAIL", "driver", text, f"driverctl unset-override {nic.address}")
    elif driver not in ("vfio-pci", *UIO_DRIVERS):
        return Finding("FAIL", "driver", f"{text}, not on vfio-pci", APPLY)
    elif driver == "vfio-pci":
        for mate in system.names(f"{pci_folder(nic.address)}/iommu_group/devices"):
            if _driver(system, mate) not in HARMLESS_DRIVERS:
                cure = f"move the card to another slot, or run 'driverctl set-override {mate} vfio-pci'"
                return Finding("FAIL", "driver", f"{text}, but shares its IOMMU group with {mate}", cure)
    return Finding("ok", "driver", text)


def _interface(system: System, name: str) -> Finding:
    flags = system.read(f"/sys/class/net/{name}/flags")
    if not flags:
        return Finding("FAIL", "interface", f"{name} does not exist", "name one that 'ip link' lists")
    if not int(flags, 16) & IFF_UP:
        return Finding("warn", "interface", f"{name} is down, so nothing arrives", f"ip link set {name} up")
    return Finding("ok", "interface", f"{name} is up")


def _cpu_finding(topic: str, wrong: set[int], fault: str, cure: str, fine: str) -> Finding:
    if wrong:
        return Finding("warn", topic, f"CPUs {format_cpus(wrong)} {fault}", cure)
    return Finding("ok", topic, fine)


def _disk_queue_irqs(system: System) -> set[str]:
    """These cannot be moved, and each fires only for the I/O of its own CPU, such as a page fault's."""
    irqs: set[str] = set()
    for address in system.names(pci_folder("")):
        vectors = system.names(f"{pci_folder(address)}/msi_irqs")
        if len(vectors) > 1 and system.read(f"{pci_folder(address)}/class").startswith(STORAGE_CLASS):
            irqs.update(vectors)
    return irqs


def _interrupts(system: System, forwarding: set[int]) -> Finding:
    """Those of a multi-queue device's idle queues do not count."""
    harmless = _disk_queue_irqs(system)
    interrupted: set[int] = set()
    irqs = []
    for line in system.read("/proc/interrupts").splitlines():
        number, _, counts = line.strip().partition(":")
        fired = any(word.isdecimal() and int(word) for word in counts.split()[:-2])
        if not number.isdecimal() or not fired or number in harmless:
            continue
        if cpus := forwarding & parse_cpus(system.read(f"/proc/irq/{number}/effective_affinity_list")):
            interrupted |= cpus
            irqs.append(f"{number} ({counts.split()[-1]})")
    fault = f"take device interrupts: {', '.join(irqs)}"
    cure = f"{APPLY}, or change /proc/irq/*/smp_affinity_list"
    return _cpu_finding("IRQ affinity", interrupted, fault, cure, "none on forwarding CPUs")


def _cores(system: System, topology: Topology, demands: list[Demands]) -> Iterator[Finding]:
    forwarding = {cpu for demand in demands for cpu in demand.forwarding}
    isolated = isolated_cpus(system)
    cores = {cpu: core for core in topology.cores for cpu in core.cpus}
    if absent := forwarding - cores.keys():
        yield Finding("FAIL", "lcores", f"CPUs {format_cpus(absent)} do not exist", "correct -l under eal")
        return
    if not forwarding:
        yield Finding("warn", "isolation", "no configuration names its lcores", APPLY)
        return
    fine = f"CPUs {format_cpus(forwarding)} are isolated"
    yield _cpu_finding("isolation", forwarding - isolated, "forward, but are not isolated", APPLY, fine)

    remote = {
        cpu
        for demand in demands
        for cpu in demand.forwarding
        if demand.inputs and cores[cpu].node not in {nic.node for nic in demand.inputs}
    }
    cure = "take the lcores that 'headgate-host plan' gives, or move the card"
    yield _cpu_finding(
        "NUMA", remote, "forward for NICs on another node", cure, "lcores are beside their inputs"
    )

    idle = isolated - forwarding
    crowded = {cpu for cpu in forwarding if set(cores[cpu].cpus) - {cpu} - idle}
    yield _cpu_finding("hyperthreads", crowded, "share a core with other work", APPLY, "no busy sibling")

    yield _interrupts(system, forwarding)

    governor = "/sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor"
    scaled = {cpu for cpu in forwarding if system.read(governor.format(cpu)) not in ("", "performance")}
    cure = f"{APPLY}, or run 'cpupower frequency-set -g performance'"
    yield _cpu_finding("governor", scaled, "slow down to save power", cure, "no frequency scaling")


def check(system: System, topology: Topology, demands: list[Demands]) -> Iterator[Finding]:
    """Without a configuration, it lists the NICs to choose from."""
    nics = [nic for demand in demands for nic in demand.nics]
    yield from _hugepages(system, topology, demands)
    if nics or not demands:
        yield _iommu(system, nics)
    yield from (_interface(system, name) for demand in demands for name in demand.interfaces)
    yield from (_binding(system, nic) for nic in nics)
    for nic in nics:
        for lack in lacks(system, nic):
            yield Finding("FAIL", "driver", f"{nic} needs {lack.text}", lack.cure)
    if not demands:
        for nic in topology.nics:
            yield Finding("info", "NIC", f"{nic} {nic.mac} on {_driver(system, nic.address) or 'no driver'}")
    yield from _cores(system, topology, demands)
