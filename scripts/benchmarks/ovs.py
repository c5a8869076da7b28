"""Open vSwitch on DPDK as a peer: the same rules, and a symmetric select group of four buckets."""

import re
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Address
from itertools import product

from lab import Process
from lab.process import Word

from . import counters
from .rig import FORWARDING, OTHER, Rig
from .rows import Reading
from .rules import ANY_PORT, Ports, Rule, Rules
from .sources import SINK, Looped

VSWITCHD = "/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk"
MEGABYTES = 600


def _blocks(field: str, ports: Ports) -> Iterator[str]:
    """OpenFlow has no ranges, only values and masks."""
    if ports == ANY_PORT:
        yield ""
        return
    low, high = ports
    while low <= high:
        size = min(low & -low or 65536, 1 << (high - low + 1).bit_length() - 1)
        yield f",{field}={low:#x}/{65536 - size:#x}"
        low += size


def _openflow(rule: Rule) -> str:
    match = f"ip,nw_proto={rule.protocol}" if rule.protocol else "ip"
    match += f",nw_src={IPv4Address(rule.source)}/{rule.source_length}"
    match += f",nw_dst={IPv4Address(rule.target)}/{rule.target_length}"
    ports = product(_blocks("tp_src", rule.sports), _blocks("tp_dst", rule.dports))
    return "".join(f"priority=100,{match}{sport}{dport},actions=drop\n" for sport, dport in ports)


def _tool(rig: Rig, name: str, *words: Word) -> str:
    return subprocess.check_output([name, "--timeout=60", *map(str, words)], env=rig.environment, text=True)


def _appctl(rig: Rig, *words: str) -> str:
    return _tool(rig, "ovs-appctl", "-t", rig.folder / "switch.ctl", *words)


def _start(rig: Rig) -> Process:
    """Its sockets and database are in the rig's folder, and its tap devices in the rig's network."""
    rig.environment |= {f"OVS_{kind}DIR": str(rig.folder) for kind in ("RUN", "DB", "LOG", "SYSCONF")}
    database, socket = rig.folder / "conf.db", rig.folder / "db.sock"
    rig.run("ovsdb-tool", "create", database, "/usr/share/openvswitch/vswitch.ovsschema")
    server = rig.start("ovsdb-server", database, f"--remote=punix:{socket}", "-vsyslog:off")
    server.wait_for(socket.exists, "its socket")
    settings = {
        "dpdk-init": "true",
        "dpdk-lcore-mask": hex(1 << OTHER),
        "pmd-cpu-mask": hex(1 << FORWARDING),
        "dpdk-socket-mem": MEGABYTES,
        "dpdk-socket-limit": MEGABYTES + 2,
        "dpdk-extra": f'"--no-pci --in-memory --no-telemetry --file-prefix={rig.prefix()}"',
    }
    words = [f"other_config:{key}={value}" for key, value in settings.items()]
    _tool(rig, "ovs-vsctl", "--no-wait", "init", "--", "set", "Open_vSwitch", ".", *words)
    options = "--disable-system", f"--unixctl={rig.folder}/switch.ctl", "-vsyslog:off"
    return rig.start("taskset", "-c", OTHER, VSWITCHD, f"unix:{socket}", *options, name="ovs-vswitchd")


def _add_port(rig: Rig, name: str, number: int, device: str) -> None:
    settings = "type=dpdk", f"ofport_request={number}", f'options:dpdk-devargs="{device}"'
    _tool(rig, "ovs-vsctl", "add-port", "br0", name, "--", "set", "Interface", name, *settings)


def _counts(rig: Rig) -> tuple[int, int]:
    text = _appctl(rig, "dpctl/show", "-s")
    received = re.findall(r"port \d+: in .*?RX packets:(\d+)", text, re.DOTALL)
    sent = re.findall(r"port \d+: out .*?TX packets:(\d+)", text, re.DOTALL)
    return int(received[0]), int(sent[0])


def _caches_are_full(rig: Rig) -> bool:
    _appctl(rig, "dpif-netdev/pmd-stats-clear")
    time.sleep(0.25)
    stats = _appctl(rig, "dpif-netdev/pmd-stats-show")
    hits, misses = (
        sum(map(int, re.findall(rf"{word}.*: (\d+)$", stats, re.MULTILINE))) for word in ("hits", "miss with")
    )
    return hits > 0 and not misses


@dataclass(frozen=True)
class Ovs:
    source: Looped
    rules: Rules
    label = "Open vSwitch"

    def measure(self, rig: Rig) -> Reading:
        switch = _start(rig)
        bridge = "datapath_type=netdev", "fail_mode=secure"
        _tool(rig, "ovs-vsctl", "add-br", "br0", "--", "set", "bridge", "br0", *bridge)
        _add_port(rig, "out", 2, SINK)
        _appctl(rig, "upcall/set-flow-limit", "200000")  # Or it starts at 10,000, and climbs slowly.

        # This method takes one pass through the datapath, and dp_hash takes two.
        group = "group_id=1,type=select,selection_method=hash"
        group += "".join(f",bucket=actions=mod_dl_dst:02:00:00:00:01:0{n},output:2" for n in range(4))
        flows = "".join(map(_openflow, self.rules.each(rig))) + "priority=1,actions=group:1\n"
        ofctl = partial(_tool, rig, "ovs-ofctl", "-O", "OpenFlow15")
        ofctl("add-group", "br0", group)
        ofctl("--bundle", "add-flows", "br0", rig.write("flows", flows))

        _add_port(rig, "in", 1, self.source.port(rig))
        switch.wait_for(lambda: _caches_are_full(rig), "an end to upcalls")
        return counters.rates(rig, switch, partial(counters.steadiest, partial(_counts, rig), 0.01))
