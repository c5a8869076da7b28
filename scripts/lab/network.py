"""A private network namespace, in which the kernel sends nothing of its own and changes no frame."""

import ctypes
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .process import LabError, wait_until

CLONE_NEWNET = 0x40000000
THIS_NAMESPACE = "/proc/thread-self/ns/net"
JUMBO_MTU = 9400
SYSCTLS = {
    "ipv6/conf/all/disable_ipv6": "1",
    "ipv6/conf/default/disable_ipv6": "1",
    # While these are on, a bridge trims, drops and reassembles IP packets.
    "bridge/bridge-nf-call-arptables": "0",
    "bridge/bridge-nf-call-iptables": "0",
    "bridge/bridge-nf-call-ip6tables": "0",
}


def _libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


@contextmanager
def _restoring_namespace() -> Iterator[None]:
    with open(THIS_NAMESPACE, "rb") as home:
        try:
            yield
        finally:
            _libc("setns", home.fileno(), CLONE_NEWNET)


def af_packet(interface: str, frames: int = 4096) -> str:
    """A numbered port on a kernel interface, whose ring holds that many frames."""
    return f"net_af_packet_{interface},iface={interface},framecnt={frames}"


@dataclass(frozen=True)
class Cable:
    """A veth pair. The far end is for one of headgate's ports, and has this MAC address."""

    near: str
    far: str
    mac: str


class Network:
    """A namespace without a name or a mount, which the kernel removes once it is closed and unused."""

    def __init__(self) -> None:
        self._cables = 0
        with _restoring_namespace():
            _libc("unshare", CLONE_NEWNET)
            self._namespace = os.open(THIS_NAMESPACE, os.O_RDONLY)
            for name, value in SYSCTLS.items():
                if (setting := Path("/proc/sys/net", name)).exists():
                    setting.write_text(value)
        self.ip("link set lo up")

    def close(self) -> None:
        os.close(self._namespace)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile belong to the namespace."""
        with _restoring_namespace():
            _libc("setns", self._namespace, CLONE_NEWNET)
            yield

    def run(self, *command: str, text: str = "") -> str:
        with self.entered():
            done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        if done.returncode:
            raise LabError(f"{' '.join(command)} {text}: {done.stderr}")
        return done.stdout

    def ip(self, *lines: str) -> str:
        return self.run("ip", "-batch", "-", text="\n".join(lines))

    def bridge(self, name: str = "switch") -> str:
        # A snooping bridge announces itself by IGMP.
        self.ip(f"link add name {name} type bridge mcast_snooping 0", f"link set dev {name} up")
        return name

    def cable(self, name: str, mtu: int = JUMBO_MTU, bridge: str | None = None) -> Cable:
        """Make a cable, with its near end in the bridge if one is given, and wait until it carries frames."""
        self._cables += 1
        cable = Cable(
            f"{name}-n", name, f"02:00:00:00:{0x100 + self._cables >> 8:02x}:{self._cables & 255:02x}"
        )
        self.ip(
            f"link add name {cable.far} address {cable.mac} mtu {mtu}"
            f" type veth peer name {cable.near} mtu {mtu}",
            *([f"link set dev {cable.near} master {bridge}"] if bridge else []),
            f"link set dev {cable.near} up",
            f"link set dev {cable.far} up",
        )
        for end in (cable.near, cable.far):
            # Without segmentation offload, a veth holds every frame to its MTU.
            self.run("ethtool", "-K", end, "tso", "off", "gso", "off", "gro", "off")
        wait_until(lambda: self._carries(cable, bridge), f"the link {name}")
        if bridge:
            self.run("bridge", "fdb", "replace", cable.mac, "dev", cable.near, "master", "static")
        return cable

    def _carries(self, cable: Cable, bridge: str | None) -> bool:
        state = self.ip(f"link show dev {cable.near}", f"link show dev {cable.far}")
        return state.count("state UP") == 2 and (
            not bridge or "state forwarding" in self.run("bridge", "link", "show", "dev", cable.near)
        )

    def plug(self, name: str, near: "Network", addresses: tuple[str, str]) -> None:
        """Join two namespaces by a veth pair of this name, with the kernel's offloads left on."""
        peer = f"/proc/{os.getpid()}/fd/{near._namespace}"
        self.ip(f"link add name {name} type veth peer name {name} netns {peer}")
        for network, address in zip((self, near), addresses, strict=True):
            network.ip(f"address add {address} dev {name}", f"link set dev {name} up")
        wait_until(lambda: all("state UP" in end.ip(f"link show {name}") for end in (self, near)), "the link")

    def socket(self, interface: str, receive: bool = False) -> socket.socket:
        """A raw socket on the interface. The kernel takes the outer VLAN tag off what it receives."""
        every_protocol = 3
        with self.entered():
            link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            link.bind((interface, every_protocol if receive else 0))
        return link
