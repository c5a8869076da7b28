"""What the history costs forwarding in a flood, and how long a question about one host takes."""

import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lab import Primary, drops, program

from . import counters
from .daemon import Daemon, agents
from .rows import RATE, Figure, Reading, Row, versus
from .rules import Rules
from .sources import Synthetic
from .targets import standard_daemon
from .testbed import WARM_UP, Testbed, require

SIZE = 1_000_000
LEAST_LOST_A_SECOND = 1e6
TURNS = 16


@dataclass(frozen=True)
class Flood:
    """The daemon sends connections to a ring that nobody reads, so that all of them lose frames.

    The rate differs more between launches than the history changes it. So one launch turns the history on
    and off by reloads, and gives the median rate of each state.
    """

    source: Synthetic
    label = "history off"

    def measure(self, testbed: Testbed) -> Reading:
        path = testbed.path("history.jsonl")
        testbed.environment["HEADGATE_HISTORY"] = str(path)
        options = (f"--history-size={SIZE}",)
        daemon = Daemon(self.source, Rules(0), options, groups=(("ring:r",),)).warm(testbed)
        # By then the records that an lcore may make at once are used up.
        daemon.wait_for(lambda now: now["uptime"] > 1.5, "a steady state")
        rates: dict[bool, list[float]] = {True: [], False: []}
        # The order is on, off, off, on, so that a drift in the machine's speed favours neither.
        for records in (True, False, False, True) * (TURNS // 4):
            self._reload(testbed, daemon, records)
            rates[records].append(self._rate(testbed, daemon, records))
        daemon.stop()
        size = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
        require(size <= SIZE, f"the files hold {size} bytes")
        return {"on": statistics.median(rates[True]), "off": statistics.median(rates[False])}

    @staticmethod
    def _reload(testbed: Testbed, daemon: Primary, records: bool) -> None:
        [config] = testbed.folder.glob("*-groups.yaml")
        settings = {"groups": json.loads(config.read_text())["groups"]}
        config.write_text(json.dumps(settings if records else settings | {"history": "off"}))
        daemon.request("reload")
        time.sleep(WARM_UP)

    @staticmethod
    def _rate(testbed: Testbed, daemon: Primary, records: bool) -> float:
        before, start = daemon.stats(), counters.sample(testbed, daemon.prefix)
        testbed.run_measured_interval(daemon.process, testbed.settings.seconds / 4)
        end, after = counters.sample(testbed, daemon.prefix), daemon.stats()
        lost = sum(drops(after).values()) - sum(drops(before).values())
        require(lost > LEAST_LOST_A_SECOND * (after["uptime"] - before["uptime"]), "the flood is too slow")
        for count in ("records", "skipped"):
            grown = after["history"][count] - before["history"][count]
            require(grown or not records, f"no {count} were counted")
        require(("file" in after["history"]) == records, "the reload did not switch the history")
        return end.since(start)[RATE]


@dataclass(frozen=True)
class Search:
    """headgatectl history on 1 GB of connections in the page cache, one of which is the host's."""

    host: str
    label = "headgatectl"

    def measure(self, testbed: Testbed) -> Reading:
        def line(source: str) -> str:
            record = {"time": "2027-01-02T14:05:00.000000Z", "event": "connection", "version": 1}
            record |= {"src_ip": source, "src_port": 40000, "dest_ip": "172.16.0.1", "dest_port": 443}
            record |= {"proto": "TCP", "community_id": "1:" + "A" * 28, "reason": "shed", "sensor": "ids1"}
            return json.dumps(record, separators=(",", ":")) + "\n"

        block = "".join(line(f"10.0.{n // 250}.{n % 250}") for n in range(10_000)).encode()
        path = testbed.path("history.jsonl")
        with path.open("wb") as file:
            while file.tell() < 10**9:
                file.write(block)
            file.write(line("10.9.9.9").encode())
        start = time.monotonic()
        answer = testbed.run(program("headgatectl"), "history", self.host, "--history", path)
        seconds = time.monotonic() - start
        require(answer.count("began to lose") == 1, f"it answered {answer[:200]}")
        return {"search": seconds}


def history() -> Iterator[Row]:
    for name, title, source in (
        ("syns", "a SYN flood is shed", Synthetic(1, "syn-flood")),
        ("established", "a million established connections are shed", Synthetic(10**6)),
    ):
        flood = Flood(source)
        yield Row(f"history-{name}", title, Figure(flood, "on"), Figure(flood, "off"), 0.95)
    # These agents never answer, and frames for a dead one would be recorded as lost.
    plain = replace(standard_daemon(1000), groups=(tuple(f"{agent},health=off" for agent in agents()),))
    recording = replace(plain, options=("--history=history.jsonl",))
    yield versus("history-quiet", "nothing is lost, against no history", recording, plain, 0.95)
    search = Figure(Search("10.9.9.9"), "search", "s")
    yield Row("history-search", "one host in 1 GB", search, target=2, at_most=True)
