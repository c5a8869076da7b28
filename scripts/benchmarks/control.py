"""How long the control plane takes, as its users call it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from lab import Primary

from . import counters
from .daemon import Daemon, agents
from .rows import Reading
from .rules import Rules
from .sources import SINK
from .testbed import Testbed, require

METRICS = "127.0.0.1:9464"  # in the testbed's own network
COMMANDS = {
    "reload": "reload",
    "stats": "stats --json",
    "flows": "flows",
    "rules": "rules",
    "explain": "explain 10.0.0.1:4000 172.16.0.1:80",
    "shunt": "shunt add 10.0.0.1 172.16.0.1",
}


def _milliseconds(action: Callable[[], object], times: int = 3) -> float:
    def once() -> float:
        start = time.monotonic()
        action()
        return 1e3 * (time.monotonic() - start)

    return median(once() for _ in range(times))


def _scrape(testbed: Testbed) -> None:
    with testbed.network.entered():
        link = HTTPConnection(METRICS)
        link.request("GET", "/metrics")
    reply = link.getresponse()
    require(reply.status == 200 and b"headgate_" in reply.read(), "/metrics gave no metrics")
    link.close()


def _restart(daemon: Primary) -> float:
    """Milliseconds until it logs that it forwards. The log's mtime is more exact than polling would be."""
    daemon.stop()
    start = time.time()
    return 1e3 * (daemon.start().log.stat().st_mtime - start)


@dataclass(frozen=True)
class Control:
    """Each command is a run of headgatectl, while the daemon forwards at full speed."""

    daemon: Daemon
    label = "control"

    def measure(self, testbed: Testbed) -> Reading:
        daemon = replace(self.daemon, options=(*self.daemon.options, f"--metrics={METRICS}")).start(testbed)
        reading = {"start": _restart(daemon)}
        counters.warm_up(
            daemon.process, partial(counters.sample, testbed, daemon.prefix), self.daemon.source.warm_up
        )
        for name, command in COMMANDS.items():
            reading[name] = _milliseconds(partial(daemon.ctl, *command.split()))
        return reading | {"metrics": _milliseconds(partial(_scrape, testbed))}


def _megabytes(daemon: Primary) -> float:
    """The peak of its ordinary memory, and the hugepages that it holds now."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return sum(map(int, re.findall(r"^(?:VmHWM|HugetlbPages):\s*(\d+) kB", status, re.MULTILINE))) / 1024


@dataclass(frozen=True)
class Loading:
    """The time and memory of a reload from no rules. A start would add a constant, and flatter ratios."""

    rules: Rules
    label = "reload"

    def measure(self, testbed: Testbed) -> Reading:
        wanted, given = self.rules.file(testbed), testbed.settings.scratch / "reloaded.rules"
        given.write_text("")
        options = "--input", "0", "--output", "1", "--sensor", agents()[0], "--rules", given
        daemon = testbed.daemon(*options, ports=["net_null_silent,no-rx=1", SINK])
        given.write_bytes(wanted.read_bytes())
        before = _megabytes(daemon)
        reading = {"load": _milliseconds(partial(daemon.request, "reload"), 1)}
        reading["memory"] = _megabytes(daemon) - before
        loaded = len(daemon.request("rules")["rules"])
        require(loaded == self.rules.count + bool(self.rules.listed), f"it has {loaded} rules")
        return reading
