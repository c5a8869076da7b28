"""What some NICs need installed before DPDK can drive them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .system import System, pci_folder
from .topology import Nic

# Intel's 800 series, as DPDK's ice driver lists it. Their virtual functions, such as 1889, need no package.
ICE = re.compile(r"8086:(0d[bc]d|124[c-f]|12d[1-358ac-e]|151d|159[1-39ab]|188[8a-e]|189[0-47-9a]|579[c-f])")
ICE_FOLDERS = ("/lib/firmware/updates/intel/ice/ddp", "/lib/firmware/intel/ice/ddp")
# ConnectX-3. All later Mellanox cards use mlx5.
MLX4 = re.compile(r"15b3:100[347]")


class Lack(NamedTuple):
    text: str
    cure: str


def _ice_lacks(system: System) -> Iterator[Lack]:
    # A package may be named for one card's serial number. Debian's DPDK cannot read a compressed one.
    packages = [path for folder in ICE_FOLDERS for path in system.path(folder).glob("ice*.pkg")]
    if any(path.exists() and re.fullmatch(r"ice(-[0-9a-f]{16})?\.pkg", path.name) for path in packages):
        return
    yield Lack(
        f"the firmware {ICE_FOLDERS[-1]}/ice.pkg",
        "install firmware-misc-nonfree (Debian 12) or firmware-intel-misc (13) from non-free-firmware; "
        "unpack an ice.pkg that is compressed",
    )


def _mellanox_lacks(system: System, nic: Nic) -> Iterator[Lack]:
    family = "mlx4" if MLX4.fullmatch(nic.pci_id) else "mlx5"
    if not any(system.names("/usr", f"{folder}/lib{family}.so.1") for folder in ("lib*", "lib/*-linux-gnu")):
        yield Lack(f"the library lib{family}.so.1", "install ibverbs-providers")
    if not system.names(f"{pci_folder(nic.address)}/infiniband_verbs"):
        yield Lack("a verbs device", f"run 'modprobe {family}_ib', and add that module to /etc/modules")


def lacks(system: System, nic: Nic) -> Iterator[Lack]:
    if ICE.fullmatch(nic.pci_id):
        yield from _ice_lacks(system)
    if nic.bifurcated:
        yield from _mellanox_lacks(system, nic)
