"""Plans as text: the kernel's command line, the YAML file, and the drop-in files."""

from pathlib import Path

import yaml

from .cpus import format_cpus
from .memory import total_megabytes
from .plan import CONFIGS, Plan

GRUB_FILE = "/etc/default/grub.d/headgate.cfg"
HEADER = "# Written by headgate-host apply. headgate-host undo removes it.\n"
DPDK_MAX_LCORE = 128
READER_UNITS = {"suricata": "suricata", "ring": "ipfixprobe", "feed": "feed"}


def kernel_command_line(plans: list[Plan]) -> str:
    isolated = {cpu for plan in plans for cpu in plan.isolated}
    quiet = isolated | {cpu for plan in plans for cpu in plan.sensor_cpus}
    page = plans[0].page_megabytes
    size = "1G" if page == 1024 else f"{page}M"
    pages = ",".join(f"{node}:{total // page}" for node, total in sorted(total_megabytes(plans).items()))
    cpus = format_cpus(isolated)
    return (
        f"intel_iommu=on iommu=pt default_hugepagesz={size} hugepagesz={size} hugepages={pages} "
        f"isolcpus=managed_irq,domain,{cpus} nohz_full={cpus} rcu_nocbs={cpus} "
        f"irqaffinity={format_cpus(set(plans[0].every_cpu) - quiet)} cpufreq.default_governor=performance"
    )


def eal_flags(plan: Plan, nics: list[str]) -> str:
    cpus = [plan.main, *plan.forwarding]
    if max(cpus) < DPDK_MAX_LCORE:
        lcores = f"-l {format_cpus(cpus)} --main-lcore {plan.main}"
    else:
        lcores = "--lcores " + ",".join(f"{lcore}@{cpu}" for lcore, cpu in enumerate(cpus))
    devices = "".join(f" -a {address}" for address in nics)
    # Taken at the start, because a stopped reader would stall any later growth of the heap.
    return f"{lcores}{devices} --socket-mem {','.join(map(str, plan.megabytes))}"


def configuration(plan: Plan) -> str:
    settings = {"eal": eal_flags(plan, plan.vfio + plan.bifurcated)} | plan.settings
    return plan.text or str(yaml.safe_dump(settings, sort_keys=False, width=1000))


def summary(plan: Plan, others: list[Plan]) -> str:
    """The layout for people, as YAML comments."""
    idle = set(plan.isolated) - set(plan.forwarding)
    rows = [
        ("control", f"CPU {plan.main}"),
        ("forwarding", f"CPUs {format_cpus(plan.forwarding)}, isolated" + ", SCHED_FIFO" * plan.realtime),
        *([("kept idle", f"CPUs {format_cpus(idle)}, their hyperthreads")] if idle else []),
        *(("sensor", f"CPUs {format_cpus(cpus)} for {kind} {name}") for kind, name, cpus in plan.readers),
        *(("hugepages", f"{size} MB on node {node}") for node, size in enumerate(plan.megabytes) if size),
        *(("NIC", f"{address} on vfio-pci") for address in plan.vfio),
        *(("NIC", f"{address} on its kernel driver") for address in plan.bifurcated),
        *(("NIC", f"{name} as a kernel interface") for name in plan.interfaces),
        ("kernel", kernel_command_line([plan, *others])),
        *(("note", note) for note in plan.notes),
    ]
    return "".join(f"# {label:<11} {text}\n" for label, text in rows)


def _primary_drop_in(plan: Plan, programs: Path) -> str:
    lines = ["[Unit]"]
    for address in plan.vfio:
        lines += [f"{key}=driverctl@pci-{address}.service" for key in ("Wants", "After")]
    lines.append("[Service]")
    capabilities = set()
    if plan.vfio:
        # The service's user can open a NIC only once udev has handed it over.
        lines.append("ExecStartPre=-+udevadm settle --timeout=30")
    if plan.bifurcated:
        lines.append("DeviceAllow=char-infiniband_verbs rw")
        capabilities |= {"CAP_NET_ADMIN", "CAP_NET_RAW"}
    if plan.interfaces:
        # So that long frames get a queue beyond net.core.rmem_max.
        capabilities.add("CAP_NET_ADMIN")
    if any(kind == "tap" for kind, _, _ in plan.readers):
        # To keep mirrored traffic away from the host's own stack.
        lines.append("ReadWritePaths=/proc/sys/net")
        capabilities.add("CAP_NET_ADMIN")
    for capability in sorted(capabilities):
        lines += [f"{key}={capability}" for key in ("CapabilityBoundingSet", "AmbientCapabilities")]
    if plan.realtime:
        lines.append(f'ExecStartPost=-+"{programs}/headgate-host" realtime $MAINPID')
    return "\n".join(lines) + "\n"


def _reader_files(plan: Plan, kind: str, name: str, cpus: list[int]) -> dict[str, str]:
    unit = f"/etc/systemd/system/{plan.program}-{READER_UNITS[kind]}@{name}.service.d/headgate-host.conf"
    lines = (
        f"[Service]\nCPUAffinity={format_cpus(cpus)}\nEnvironment=SENSOR_CPUS={','.join(map(str, cpus))}\n"
    )
    return {unit: lines + f"Environment=CONTROL_CPU={plan.main}\n"}


def _udev_rule(address: str) -> str:
    group = f"/sys/kernel/iommu_groups/%k/devices/{address}"
    return f'SUBSYSTEM=="vfio", TEST=="{group}", GROUP="headgate", MODE="0660"\n'


def drop_in_files(plans: list[Plan], programs: Path) -> dict[str, str]:
    """Every file that carries out these plans, by its path."""
    if not plans:
        return {}
    vfio = [address for plan in plans for address in plan.vfio]
    files = {GRUB_FILE: f'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {kernel_command_line(plans)}"\n'}
    if vfio:
        files["/etc/udev/rules.d/90-headgate.rules"] = "".join(map(_udev_rule, vfio))
    if any(plan.realtime for plan in plans):
        # Throttling would stop a polling lcore for 50 ms of every second.
        files["/etc/sysctl.d/90-headgate.conf"] = "kernel.sched_rt_runtime_us = -1\n"
    for plan in plans:
        drop_in = f"/etc/systemd/system/{plan.program}.service.d/headgate-host.conf"
        files[drop_in] = _primary_drop_in(plan, programs)
        for kind, name, cpus in plan.readers:
            if kind in READER_UNITS:
                files |= _reader_files(plan, kind, name, cpus)
    return (
        {path: HEADER + text for path, text in files.items()}
        | {f"/etc/driverctl.d/pci-{address}": "vfio-pci\n" for address in vfio}
        | {
            CONFIGS[plan.role]: "# Started by headgate-host; yours to edit.\n" + configuration(plan)
            for plan in plans
            if not plan.in_place
        }
    )
