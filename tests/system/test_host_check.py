"""headgate-host check and realtime, on a /sys and /proc of the test's own."""

import os
import subprocess
import sys

import pytest

from host import FIRST, SECOND, Host
from lab.build import ROOT

CONFIG = "etc/headgate/headgate.yaml"
PAGES = "sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages"
ISOLATED = "sys/devices/system/cpu/isolated"
GOVERNOR = "sys/devices/system/cpu/cpu2/cpufreq/scaling_governor"
SOUND = {
    CONFIG: f"\ufeffeal: -l 0,2 --socket-mem 1024\r\ninput: {FIRST}\r\n",
    PAGES: "512",
    ISOLATED: "2-3",
    GOVERNOR: "performance",
    "proc/mounts": "hugetlbfs /dev/hugepages hugetlbfs rw 0 0",
    "proc/interrupts": "  CPU0 CPU1\n 30: 5 0 PCI-MSI 1-edge eth0\n 31: 0 0 PCI-MSI 2-edge idle\nLOC: 9 9",
    "proc/irq/30/effective_affinity_list": "0",
    "proc/irq/31/effective_affinity_list": "2",
    "sys/kernel/iommu_groups/4": "",
}
ON_LCORE = {"proc/irq/30/effective_affinity_list": "2"}
DISK_FOLDER = "sys/bus/pci/devices/0000:7f:00.0"
DISK = {f"{DISK_FOLDER}/class": "0x010802", f"{DISK_FOLDER}/msi_irqs/30": "msix"}
NO_IOMMU = {"sys/kernel/iommu_groups/4": None}
DROP_IN = {
    "etc/systemd/system/headgate.service.d/a.conf": (ROOT / "configs/systemd/no-iommu.conf").read_text()
}
VFIO_WITHOUT_IOMMU = {
    **NO_IOMMU,
    "sys/kernel/iommu_groups/0/name": "vfio-noiommu",
    "sys/module/vfio/parameters/enable_unsafe_noiommu_mode": "Y",
}
UIO = {FIRST: "uio_pci_generic"}
MLX5 = {"pci_id": "15b3:1017", "drivers": {FIRST: "mlx5_core"}}
MLX5_LIBRARY = {"usr/lib/x86_64-linux-gnu/libmlx5.so.1": ""}
VERBS = {f"sys/bus/pci/devices/{FIRST}/infiniband_verbs/uverbs0": ""}
DDP = "lib/firmware/intel/ice/ddp"
NEEDS = f"FAIL driver {FIRST} (enp33s0, node 0) needs"


def machine(root, changes=None, topology="hyperthreads", drivers=None, pci_id=None):
    host = Host(root, topology)
    if pci_id:
        host.edit_topology(root / "topology.xml", "0200 [8086:10d3]", f"0200 [{pci_id}]")
    for name, text in (SOUND | (changes or {})).items():
        if text is not None:
            host.write(name, text)
    for address, driver in ({FIRST: "vfio-pci"} | (drivers or {})).items():
        host.write(f"sys/bus/pci/devices/{FIRST}/iommu_group/devices/{address}", "")
        host.write(f"sys/bus/pci/devices/{address}/class", "")
        (root / f"sys/bus/pci/devices/{address}/driver").symlink_to(f"../drivers/{driver}")
    return host


@pytest.mark.parametrize(
    ("flaw", "finding"),
    [
        ({}, None),
        ({"changes": {CONFIG: "eal: [-c, '0x5']"}}, None),
        ({"changes": {CONFIG: "eal: --lcores=0@(0,1),1@2"}}, None),
        ({"changes": {CONFIG: "eal: -l 2,4 --main-lcore 4"}}, None),
        ({"changes": {PAGES: "0"}}, "FAIL hugepages none are reserved"),
        ({"changes": {PAGES: "511"}}, "FAIL hugepages 1022 MB on node 0, where 1024"),
        ({"changes": {"proc/mounts": ""}}, "FAIL hugepages hugetlbfs is not mounted"),
        ({"changes": NO_IOMMU}, "FAIL IOMMU off"),
        ({"changes": NO_IOMMU, "drivers": UIO}, "FAIL IOMMU not used, and the units' sandbox"),
        ({"changes": NO_IOMMU | DROP_IN, "drivers": UIO}, "warn IOMMU not used"),
        ({"changes": VFIO_WITHOUT_IOMMU}, "FAIL IOMMU not used, and the units' sandbox"),
        ({"changes": VFIO_WITHOUT_IOMMU | DROP_IN}, "warn IOMMU not used"),
        ({"pci_id": "8086:1592"}, f"{NEEDS} the firmware /{DDP}/ice.pkg"),
        ({"pci_id": "8086:159b", "changes": {f"{DDP}/ice.pkg.xz": "", f"{DDP}/ice-1.3.30.0.pkg": ""}}, NEEDS),
        ({"pci_id": "8086:1592", "changes": {f"{DDP}/ice.pkg": ""}}, None),
        ({"pci_id": "8086:1889"}, None),
        (MLX5 | {"changes": VERBS}, f"{NEEDS} the library libmlx5.so.1"),
        (MLX5 | {"changes": MLX5_LIBRARY}, f"{NEEDS} a verbs device"),
        (MLX5 | {"changes": MLX5_LIBRARY | VERBS}, None),
        ({"drivers": {FIRST: "e1000e"}}, f"FAIL driver {FIRST} (enp33s0, node 0) is on e1000e"),
        (
            {"drivers": {"0000:21:00.1": "e1000e"}},
            "FAIL driver 0000:21:00.0 (enp33s0, node 0) is on vfio-pci, but",
        ),
        ({"changes": {CONFIG: "eal: -l 0,40"}}, "FAIL lcores CPUs 40 do not exist"),
        ({"changes": {ISOLATED: "3"}}, "warn isolation CPUs 2 forward"),
        ({"changes": {ISOLATED: "2"}}, "warn hyperthreads CPUs 2 share"),
        ({"changes": ON_LCORE}, "warn IRQ affinity CPUs 2 take device interrupts: 30 (eth0)"),
        ({"changes": {**ON_LCORE, **DISK}}, "warn IRQ affinity CPUs 2 take"),
        ({"changes": {**ON_LCORE, **DISK, f"{DISK_FOLDER}/msi_irqs/31": "msix"}}, None),
        ({"changes": {GOVERNOR: "powersave"}}, "warn governor CPUs 2 slow"),
        (
            {"topology": "nics-apart", "changes": {CONFIG: f"eal: -l 0,7 -a {FIRST}", ISOLATED: "7"}},
            "warn NUMA CPUs 7 forward for NICs on another node",
        ),
    ],
)
def test_each_flaw_gives_one_finding_with_a_cure(tmp_path, flaw, finding):
    text = machine(tmp_path, **flaw).run("check", status=int("FAIL" in (finding or "")))
    lines = [" ".join(line.split()) for line in text.splitlines() if not line.startswith("ok ")]
    if finding:
        assert len(lines) == 2, text
        assert lines[0].startswith(finding)
        assert lines[1].startswith("cure: ")
    else:
        assert lines == []
        assert "CPUs 2 are isolated" in text


@pytest.mark.parametrize(
    "setting",
    [
        "inputs: [NIC]",
        "output: NIC",
        "outputs: [NIC]",
        "sensor: port:NIC",
        "groups: {a: {sensors: ['port:NIC,name=b']}}",
    ],
)
def test_a_nic_is_checked_wherever_it_is_named(tmp_path, setting):
    host = machine(tmp_path, {CONFIG: "eal: -l 0,2\n" + setting.replace("NIC", SECOND)})
    assert f"{SECOND} (enp65s0, node 0) is on no driver" in host.run("check", status=1)


def test_without_a_configuration_the_nics_are_listed(tmp_path):
    assert "(enp65s0, node 0) 02:00:00:00:00:02" in machine(tmp_path, {CONFIG: None}).run("check")


@pytest.mark.parametrize("text", ["", "a: [", "- a", "eal: -l x", "eal: -l 0-99999999999", 'eal: "\'"'])
def test_a_bad_configuration_is_named(tmp_path, text):
    assert "headgate.yaml: cannot be understood" in machine(tmp_path, {CONFIG: text}).run("check", status=2)


TWO_SLEEPING_THREADS = """
import os, sys, threading
thread = threading.Thread(target=sys.stdin.read)
thread.start()
os.sched_setaffinity(0, {int(sys.argv[1])})
os.sched_setaffinity(thread.native_id, {int(sys.argv[2])})
print(thread.native_id, flush=True)
"""


def test_realtime_is_only_for_a_worker_on_an_isolated_cpu(tmp_path):
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))[:2]]
    if len(cpus) < 2 or subprocess.run(["chrt", "--fifo", "1", "true"], check=False).returncode:
        pytest.skip("needs two CPUs and the right to use SCHED_FIFO")
    host = Host(tmp_path, "one-socket")
    command = [sys.executable, "-c", TWO_SLEEPING_THREADS, *cpus]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        threads = [process.pid, int(process.stdout.readline())]
        for thread in threads:
            host.write(f"proc/{process.pid}/task/{thread}", "")
        host.write(ISOLATED, cpus[0])
        assert "has an isolated CPU to itself" in host.run("realtime", str(process.pid), status=1)
        host.write(ISOLATED, ",".join(cpus))
        host.run("realtime", str(process.pid))
        assert [os.sched_getscheduler(thread) for thread in threads] == [os.SCHED_OTHER, os.SCHED_FIFO]
