"""Whether the kernel's network stack relies on a NIC."""

import json
from collections.abc import Iterator

from .errors import Refusal
from .system import System, run
from .topology import Nic

# Every interface that is up gets these by itself.
AUTOMATIC_ROUTES = ("fe80:", "ff00::/8")


def _uses(system: System, interface: str) -> Iterator[str]:
    for link in json.loads(run("ip", "-json", "address", "show", "dev", interface)):
        for address in link["addr_info"]:
            if not address["local"].startswith("fe80:"):
                yield f"has the address {address['local']}"
    for route in json.loads(run("ip", "-json", "route", "show", "table", "all")):
        devices = [hop.get("dev") for hop in route.get("nexthops", [route])]
        if interface in devices and not route["dst"].startswith(AUTOMATIC_ROUTES):
            yield f"has a route to {route['dst']}"
    # A bond, a bridge or a VLAN keeps its addresses to itself.
    for upper in system.names(f"/sys/class/net/{interface}", "upper_*"):
        yield f"carries {upper.removeprefix('upper_')}"


def refuse_nic_in_use(system: System, nic: Nic) -> None:
    """Taking such a NIC from the kernel could cut the machine off."""
    for interface in nic.interfaces:
        for use in _uses(system, interface):
            raise Refusal(
                f"{nic}: {use}, and would be lost to the system; choose another NIC, take this one out "
                "of the network's configuration, or share it with the kernel by --kernel"
            )
