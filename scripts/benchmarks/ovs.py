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
from .rows import Reading
from .rules import ANY_PORT, Ports, Rule, Rules
from .sources import SINK, Looped
from .testbed import CONTROL_CPU, FORWARDING_CPU, Testbed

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


def _tool(testbed: Testbed, name: str, *words: Word) -> str:
    return subprocess.check_output(
        [name, "--timeout=60", *map(str, words)], env=testbed.environment, text=True
    )


def _appctl(testbed: Testbed, *words: str) -> str:
    return _tool(testbed, "ovs-appctl", "-t", testbed.folder / "switch.ctl", *words)


def _start(testbed: Testbed) -> Process:
    """Its sockets and database are in the testbed's folder, and its tap devices in the testbed's network."""
    testbed.environment |= {f"OVS_{kind}DIR": str(testbed.folder) for kind in ("RUN", "DB", "LOG", "SYSCONF")}
    database, socket = testbed.folder / "conf.db", testbed.folder / "db.sock"
    testbed.run("ovsdb-tool", "create", database, "/usr/share/openvswitch/vswitch.ovsschema")
    server = testbed.start("ovsdb-server", database, f"--remote=punix:{socket}", "-vsyslog:off")
    server.wait_for(socket.exists, "its socket")
    settings = {
        "dpdk-init": "true",
        "dpdk-lcore-mask": hex(1 << CONTROL_CPU),
        "pmd-cpu-mask": hex(1 << FORWARDING_CPU),
        "dpdk-socket-mem": MEGABYTES,
        "dpdk-socket-limit": MEGABYTES + 2,
        "dpdk-extra": f'"--no-pci --in-memory --no-telemetry --file-prefix={testbed.prefix()}"',
    }
    words = [f"other_config:{key}={value}" for key, value in settings.items()]
    _tool(testbed, "ovs-vsctl", "--no-wait", "init", "--", "set", "Open_vSwitch", ".", *words)
    options = "--disable-system", f"--unixctl={testbed.folder}/switch.ctl", "-vsyslog:off"
    return testbed.start(
        "taskset", "-c", CONTROL_CPU, VSWITCHD, f"unix:{socket}", *options, name="ovs-vswitchd"
    )


def _add_port(testbed: Testbed, name: str, number: int, device: str) -> None:
    settings = "type=dpdk", f"ofport_request={number}", f'options:dpdk-devargs="{device}"'
    _tool(testbed, "ovs-vsctl", "add-port", "br0", name, "--", "set", "Interface", name, *settings)


def _counts(testbed: Testbed) -> tuple[int, int]:
    text = _appctl(testbed, "dpctl/show", "-s")
    received = re.findall(r"port \d+: in .*?RX packets:(\d+)", text, re.DOTALL)
    sent = re.findall(r"port \d+: out .*?TX packets:(\d+)", text, re.DOTALL)
    return int(received[0]), int(sent[0])


def _caches_are_full(testbed: Testbed) -> bool:
    _appctl(testbed, "dpif-netdev/pmd-stats-clear")
    time.sleep(0.25)
    stats = _appctl(testbed, "dpif-netdev/pmd-stats-show")
    hits, misses = (
        sum(map(int, re.findall(rf"{word}.*: (\d+)$", stats, re.MULTILINE))) for word in ("hits", "miss with")
    )
    return hits > 0 and not misses


@dataclass(frozen=True)
class Ovs:
    source: Looped
    rules: Rules
    label = "Open vSwitch"

    def measure(self, testbed: Testbed) -> Reading:
        switch = _start(testbed)
        bridge = "datapath_type=netdev", "fail_mode=secure"
        _tool(testbed, "ovs-vsctl", "add-br", "br0", "--", "set", "bridge", "br0", *bridge)
        _add_port(testbed, "out", 2, SINK)
        _appctl(testbed, "upcall/set-flow-limit", "200000")  # Or it starts at 10,000, and climbs slowly.

        # selection_method=hash takes one pass through the datapath, where the default, dp_hash, takes two.
        group = "group_id=1,type=select,selection_method=hash"
        group += "".join(f",bucket=actions=mod_dl_dst:02:00:00:00:01:0{n},output:2" for n in range(4))
        flows = "".join(map(_openflow, self.rules.each(testbed))) + "priority=1,actions=group:1\n"
        ofctl = partial(_tool, testbed, "ovs-ofctl", "-O", "OpenFlow15")
        ofctl("add-group", "br0", group)
        ofctl("--bundle", "add-flows", "br0", testbed.write("flows", flows))

        _add_port(testbed, "in", 1, self.source.port(testbed))
        switch.wait_for(lambda: _caches_are_full(testbed), "an end to upcalls")
        return counters.rates(
            testbed, switch, partial(counters.quickest_sample, partial(_counts, testbed), 0.01)
        )
