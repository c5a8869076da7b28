"""Sensors as secondary processes. Each constructor returns once its reader reads.

Start them before the traffic: a ring that stays unread for 200 ms is down, and its traffic moves away.
With registered, a reader is started through `headgatectl run`.
"""

import json
import re
import shlex
import signal
from collections import Counter as Multiset
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple

from . import pcap, threads
from .build import program
from .lab import Lab
from .primary import Primary
from .process import Process, Word
from .sandbox import NewReader, Sandbox

SURICATA_YAML = """\
%YAML 1.1
---
vars:
  address-groups: {HOME_NET: any, EXTERNAL_NET: any}
vlan: {use-for-tracking: false}
outputs:
  - eve-log: {enabled: yes, filetype: regular, filename: eve.json, types: [alert]}
logging:
  outputs:
    - console: {enabled: yes}
unix-command: {enabled: no}
app-layer:
  protocols:
    http: {enabled: yes}
stats: {enabled: no}
"""


def _start(primary: Primary, sensors: str, command: Sequence[Word], registered: bool) -> Process:
    wrapper = primary.ctl_command("run", sensors, "--") if registered else []
    process = primary.lab.start(*wrapper, *command, name=Path(str(command[0])).name)
    primary.lab.new_readers.append(NewReader(process, sensors.split(","), primary.control))
    return process


class Totals(NamedTuple):
    packets: int
    bytes: int


class Counter:
    """headgate-count on some rings. With write, it keeps the frames."""

    def __init__(
        self,
        primary: Primary,
        *rings: str,
        write: bool = False,
        options: Sequence[Word] = (),
        registered: bool = False,
    ) -> None:
        self.capture = primary.lab.path("count.pcap")
        command: list[Word] = [
            program("headgate-count"),
            *primary.lab.eal(primary.prefix, "127"),
            "--",
            *options,
        ]
        command += [f"--ring={ring}" for ring in rings] + (["-w", self.capture] if write else [])
        self.process = _start(primary, ",".join(f"ring:{ring}" for ring in rings), command, registered)
        self.process.wait_for_output("reading")

    def finish(self) -> dict[str, Totals]:
        """Stop it, and return what it read from each ring."""
        rows = re.findall(r"^ring (\S+): (\d+) packets, (\d+) bytes$", self.process.stop(), re.MULTILINE)
        return {ring: Totals(int(packets), int(size)) for ring, packets, size in rows}

    def frames(self) -> list[bytes]:
        """Stop it, and return what it wrote."""
        self.finish()
        return pcap.read(self.capture)


class Alert(NamedTuple):
    signature: str
    source: str
    sport: int
    target: str
    dport: int


def suricata_command(lab: Sandbox, rules: Path, overlay: str | None = None) -> tuple[Path, list[Word]]:
    """A fresh log folder, and a command that lacks only its source of packets."""
    folder = lab.path("suricata")
    folder.mkdir()
    (folder / "suricata.yaml").write_text(SURICATA_YAML)
    command: list[Word] = ["suricata", "-c", folder / "suricata.yaml", "-S", rules, "-l", folder]
    if overlay:
        (folder / "headgate.yaml").write_text(overlay)
        command += ["--include", "headgate.yaml"]
    return folder, [*command, "--init-errors-fatal"]


def _end(event: dict[str, Any], side: str) -> tuple[str, int]:
    return str(ip_address(event[f"{side}_ip"])), event.get(f"{side}_port", 0)


def _alerts(folder: Path) -> Multiset[Alert]:
    # A running Suricata may be in the middle of the last line.
    events = map(json.loads, (folder / "eve.json").read_text().split("\n")[:-1])
    return Multiset(
        Alert(event["alert"]["signature"], *_end(event, "src"), *_end(event, "dest")) for event in events
    )


class Suricata:
    """Stock Suricata on a suricata: sensor, set up by what `headgatectl attach` prints."""

    settings = ""  # A subclass may add YAML to the configuration here.

    def __init__(self, primary: Primary, sensor: str, rules: Path, registered: bool = False) -> None:
        overlay = primary.ctl("attach", sensor) + self.settings
        self.folder, command = suricata_command(primary.lab, rules, overlay)
        self.process = _start(primary, sensor, [*command, "--dpdk"], registered)
        self.process.wait_for_output("Engine started")

    def alerts(self) -> Multiset[Alert]:
        return _alerts(self.folder)

    def finish(self) -> Multiset[Alert]:
        """Stop it, and return its alerts."""
        self.stop()
        return self.alerts()

    def stop(self) -> None:
        """Send SIGTERM, and wait for status 0.

        Suricata 8's DPDK workers wait for each other before they end, and the first resets their count 20 us
        after it is full. A second worker that has no CPU just then would wait for ever, so it is made
        to come last.
        """
        workers = threads.named(self.process.pid, "W#")
        if len(workers) != 2:
            self.process.stop()
            return
        first, second = workers
        with threads.held(second):
            self.process.signal(signal.SIGTERM)
            self.process.wait_for_output("Stopping engine")
            enough = threads.user_ticks(first) + 3
            self.process.wait_for(
                lambda: threads.user_ticks(first) >= enough or not threads.is_runnable(first),
                "its first worker to leave the loop",
            )
        self.process.succeed()

    @staticmethod
    def on_file(lab: Lab, capture: Path, rules: Path) -> Multiset[Alert]:
        folder, command = suricata_command(lab, rules)
        lab.run(*command, "--runmode=single", "-r", capture)
        return _alerts(folder)


# Protocol, then address:port of the sender and of the receiver.
Direction = tuple[int, str, str]


def ipfixprobe_flows(path: Path) -> dict[Direction, Totals]:
    """Add up ipfixprobe's text records, which timeouts and TCP flags may cut anywhere."""
    flows: dict[Direction, Totals] = {}
    record = r"^ *(\d+)@(\S+)->(\S+) (\d+)->(\d+) (\d+)->(\d+) "
    for protocol, a, b, *counts in re.findall(record, path.read_text(), re.MULTILINE):
        for side, direction in enumerate([(int(protocol), a, b), (int(protocol), b, a)]):
            if packets := int(counts[side]):
                before = flows.get(direction, Totals(0, 0))
                flows[direction] = Totals(before.packets + packets, before.bytes + int(counts[2 + side]))
    return flows


class Ipfixprobe:
    """Stock ipfixprobe on a ring: sensor, by the command that `headgatectl attach` prints."""

    def __init__(self, primary: Primary, sensor: str, registered: bool = False) -> None:
        self.records = primary.lab.path("flows.txt")
        words = shlex.split(primary.ctl("attach", sensor).replace("\\\n", " "), comments=True)
        command = [*words[words.index("ipfixprobe") :], "-o", f"text;m;f={self.records}"]
        self.process = _start(primary, sensor, command, registered)
        # It prints nothing when it is ready, but it names a thread for each input once that is open.
        inputs = command.count("-i")
        self.process.wait_for(
            lambda: len(threads.named(self.process.pid, "in_")) >= inputs, "its input threads"
        )

    def finish(self) -> dict[Direction, Totals]:
        """Stop it, and return what it exported."""
        self.process.stop()
        return ipfixprobe_flows(self.records)

    @staticmethod
    def on_file(lab: Lab, capture: Path) -> dict[Direction, Totals]:
        records = lab.path("flows.txt")
        lab.run("ipfixprobe", "-i", f"pcap;f={capture}", "-o", f"text;m;f={records}")
        return ipfixprobe_flows(records)
