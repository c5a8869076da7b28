"""What "shunt encrypted" gains a Suricata and costs the daemon, and what a million shunts on request cost."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lab import Process, frames, threads
from lab.readers import Suricata

from . import counters, web
from .daemon import Daemon, agents, check_drops, delivered
from .overload import COSTLY_RULES
from .rows import Figure, Reading, Row, abbreviate, versus
from .rules import Rules
from .sources import SINK, SPARE_BUFFERS, plugin
from .targets import RULES, standard_daemon
from .testbed import CONTROL_CPU, FORWARDING_CPU, Testbed, require

RULE = "shunt encrypted\n"
LOOPED_CONNECTIONS, REPLAYED_CONNECTIONS, LAPS = 400, 3000, 3

# Every connection raises one of these, or more.
ALERT_RULES = """\
alert tls any any -> any any (msg:"tls"; tls.sni; content:"example"; sid:1;)
alert quic any any -> any any (msg:"quic"; quic.sni; content:"o"; sid:2;)
alert http any any -> any any (msg:"http"; flow:to_server; http.uri; content:"text"; sid:3;)
"""

MOST_SHUNTS = 1_000_000


@dataclass(frozen=True)
class WebDaemon:
    """The daemon on a loop of the web-like mix, with the usual rules and then perhaps a shunt rule."""

    rule: str
    label = "headgate"

    def measure(self, testbed: Testbed) -> Reading:
        path, count, _ = web.capture(testbed, LOOPED_CONNECTIONS)
        options = [
            "-i",
            "0",
            "-o",
            "1",
            f"--buffers={count + SPARE_BUFFERS}",
            *(f"-s{each},mtu=9000" for each in agents()),
        ]
        rules = ["--rules", str(Rules(RULES, last=self.rule).file(testbed))]
        daemon = testbed.daemon(*options, *rules, ports=[f"net_pcap0,rx_pcap={path},infinite_rx=1", SINK])
        probe = partial(counters.sample, testbed, daemon.prefix)
        counters.warm_up(daemon.process, probe, 3 * count)
        before = daemon.stats()
        reading = counters.rates(testbed, daemon.process, probe)
        check_drops(before, daemon.stats(), ("rule", "shunted"))
        require((reading["share"] < 0.5) == bool(self.rule), f"it forwarded {reading['share']:.0%}")
        return reading


class _TrustingSuricata(Suricata):
    settings = "stream: {checksum-validation: no, memcap: 1gb}\n"


@dataclass(frozen=True)
class KeptUpWith:
    """The rate of the web-like mix that one Suricata thread sustains with no frame and no alert lost.

    The daemon gets the whole mix on one CPU, from a source that pauses while Suricata's queue is well filled.
    """

    rule: str
    label = "suricata"

    def measure(self, testbed: Testbed) -> Reading:
        path, count, size = web.capture(testbed, REPLAYED_CONNECTIONS)
        start = testbed.path("start")
        testbed.environment["BENCH_REPLAY"] = f"{path} {LAPS} hg.ids/0 {start}"
        testbed.placement = f"0@{FORWARDING_CPU},1@{FORWARDING_CPU}"
        options = ("-i", "0", "-s", "suricata:ids,threads=1", "--rules", testbed.write("rules", self.rule))
        daemon = testbed.daemon(*options, ports=["net_null_source"], eal=plugin(testbed, "bench-replay.so"))
        suricata = _TrustingSuricata(daemon, "ids", testbed.write("ids.rules", ALERT_RULES + COSTLY_RULES))
        for thread in Path(f"/proc/{suricata.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), [CONTROL_CPU])
        daemon.wait_for_state("up")
        before = daemon.stats()
        start.touch()
        daemon.process.wait_for_output("the replay took")
        [(seconds, waited)] = re.findall(r"replay took (\S+) s, .* for (\S+) of it", daemon.process.output())
        after = daemon.rest(LAPS * count)
        check_drops(before, after, ("shunted",))
        alerted = len({frozenset((alert.source, alert.target)) for alert in suricata.finish()})
        require(alerted == LAPS * REPLAYED_CONNECTIONS, f"only {alerted} connections raised an alert")
        return {
            "offered": LAPS * size * 8 / float(seconds) / 1e9,
            "delivered": 100 * delivered(after) / after["received"],
            "waited": 100 * float(waited),
        }


def _write_shunts(path: Path) -> None:
    """Half for connections and half for pairs of hosts, of which none is in the benchmarks' traffic."""
    with path.open("w") as file:
        for number in range(MOST_SHUNTS):
            client = frames.hosts(number)[0]
            file.write(f"{client}:40000 192.0.2.1:443 tcp\n" if number % 2 else f"{client} 192.0.2.2\n")


def _wait_for_journal(daemon: Process) -> None:
    """The state file's thread may go on to rewrite the file, and would share caches with the measurement."""
    [journal] = threads.named(daemon.pid, "hg.journal")
    times = Path(f"/proc/{daemon.pid}/task/{journal}/schedstat")

    def is_idle() -> bool:
        before = times.read_text()
        time.sleep(0.1)
        return times.read_text() == before

    daemon.wait_for(is_idle, "an idle journal")


@dataclass(frozen=True)
class ManyShunts:
    """A forwarding daemon's rate before and after it is given all the shunts that it takes."""

    daemon: Daemon
    label = "headgate"

    def measure(self, testbed: Testbed) -> Reading:
        path = testbed.cached_file("shunts.txt", _write_shunts)
        daemon = self.daemon.warm(testbed)
        probe = partial(counters.sample, testbed, daemon.prefix)
        without = counters.rates(testbed, daemon.process, probe)
        start = probe()
        with path.open() as lines:
            command = ["taskset", "-c", str(CONTROL_CPU), *daemon.ctl_command("shunt", "add", "-")]
            subprocess.run(command, stdin=lines, check=True)
        end = probe()
        _wait_for_journal(daemon.process)
        time.sleep(1)  # for up to a second after a change, every packet is checked, as in "meanwhile"
        full = counters.rates(testbed, daemon.process, probe)
        require(abs(full["share"] - without["share"]) < 0.01, "the shunts met the traffic")
        return {
            "without": without["rate"],
            "meanwhile": end.since(start)["rate"],
            "with": full["rate"],
            "added": MOST_SHUNTS / (end.time - start.time),
        }


def shunts() -> Iterator[Row]:
    shunted, whole = (Figure(KeptUpWith(rule), "offered", "Gbit/s") for rule in (RULE, ""))
    yield Row("encrypted-suricata", "what one thread keeps up with, against without", shunted, whole, 5)
    yield Row(
        "encrypted-suricata-share", "frames delivered to it", Figure(KeptUpWith(RULE), "delivered", "%")
    )
    waited = Figure(KeptUpWith(RULE), "waited", "%")
    yield Row("encrypted-suricata-waited", "of the time, the daemon waited for it", waited)
    title = "the web-like mix, against without"
    yield versus("encrypted-daemon-web", title, WebDaemon(RULE), WebDaemon(""), 0.8, same_share=False)
    for flows in (1000, 100_000):
        plain, count = standard_daemon(flows), abbreviate(flows)
        ours = replace(plain, rules=Rules(RULES, last=RULE))
        yield versus(f"encrypted-daemon-{count}", f"{flows:,} flows with nothing to shunt", ours, plain, 0.8)
        many = ManyShunts(plain)
        without = Figure(many, "without")
        yield Row(
            f"million-{count}-added", "by shunt add -", Figure(many, "added", "a second"), target=100_000
        )
        yield Row(f"million-{count}-meanwhile", "forwarding meanwhile", Figure(many, "meanwhile"), without)
        yield Row(f"million-{count}-rate", "with 1M shunts, against none", Figure(many, "with"), without, 0.9)
