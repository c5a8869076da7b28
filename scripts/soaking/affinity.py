"""Checks that no live connection leaves a healthy sensor."""

import re
import time
from typing import Any

from lab import LabError, frames, wait_until

from .site import Site

WATCHED = 60
# Up to this many packets a connection is brief, and a flood may push it out of the table.
SHORT_EXCHANGE = 4


class AffinityChecker:
    """Keeps connections alive, opens new ones, and asks the daemon's table where each of them is.

    Each must get a lasting entry at once, and never lose it. Only while the table is full of live
    connections, which is until no_room_until, may a new one go without.
    """

    def __init__(self, site: Site) -> None:
        self.site = site
        self.places: dict[int, dict[str, str]] = {}
        self.packets: dict[int, int] = {}
        self.no_room_until = 0.0
        self.opened = self.checked = self.moved = 0
        self.excused: set[str] = set()
        self.log_read = 0

    @staticmethod
    def hosts(number: int) -> tuple[str, str]:
        return frames.hosts(3_000_000 + number)

    def forget(self) -> None:
        """Call it when the daemon has started again, with an empty table and a new log."""
        self.places, self.packets, self.log_read = {}, {}, 0

    def send_traffic(self, numbers: range) -> None:
        requests, replies = [], []
        for number in numbers:
            client, server = self.hosts(number)
            there = frames.udp(client, server, 4000, 5000, bytes(self.site.rng.choice([20, 1472, 9000])))
            back = frames.udp(server, client, 5000, 4000)
            six = frames.udp(f"fd00::{client}", f"fd00::{server}", 1, 2, bytes(300))
            requests += [there, *reversed(frames.fragments(six, 128, self.site.rng.getrandbits(32)))]
            # These are enough to make the connection a lasting one.
            replies += [
                back,
                back,
                frames.tagged(back, 7),
                frames.vxlan(back, "192.168.0.1", "192.168.0.2"),
                frames.icmp_error(there, "10.255.0.1"),
            ]
        self.site.send(requests, replies)

    def explain(self, number: int) -> Any:
        client, server = self.hosts(number)
        ends = {"source": client, "destination": server, "source_port": 4000, "destination_port": 5000}
        return self.site.daemon.request("explain", **ends, protocol=frames.UDP)

    def failure(self, number: int, what: str) -> LabError:
        daemon = self.site.daemon
        return daemon.process.failure(
            f"{self.hosts(number)} {what}\nThe table: {daemon.stats()['flows']}\n{self.explain(number)}"
        )

    def locate(self, number: int, needs_entry: bool) -> dict[str, str]:
        """Wait until the connection's entry has counted the latest packets, and return its sensors."""
        counted = self.packets.get(number, SHORT_EXCHANGE)

        def updated() -> Any:
            answer = self.explain(number)
            return answer if answer["packets"] > counted else None

        try:
            answer = wait_until(updated, "its packets") if needs_entry else updated()
        except LabError:
            what = "lost its entry or its frames" if number in self.packets else "got no lasting entry"
            raise self.failure(number, what) from None
        if not answer:
            return {}
        self.packets[number] = answer["packets"]
        return {group: verdict["sensor"] for group, verdict in answer["groups"].items() if verdict["sticky"]}

    def check(self) -> None:
        numbers = range(max(0, self.opened - WATCHED), self.opened + 5)
        self.opened += 5
        has_room = time.monotonic() > self.no_room_until
        self.send_traffic(numbers)
        places = {number: self.locate(number, has_room or number in self.packets) for number in numbers}

        down = {entry["name"] for entry in self.site.daemon.stats()["sensors"] if entry["state"] == "down"}
        log = self.site.daemon.process.output()
        went_down = set(re.findall(r"sensor (\S+) is down", log[self.log_read :]))
        unhealthy = self.excused | down | went_down
        for number, now in places.items():
            for group, before in self.places.get(number, {}).items():
                self.checked += 1
                self.moved += now.get(group) != before
                if now.get(group) != before and before not in unhealthy:
                    raise self.failure(number, f"left the healthy sensor {before} for {now.get(group)}")
        # A sensor that went down during this check may be seen to lose its connections only in the next.
        self.places, self.excused, self.log_read = places, down | went_down, len(log)

    def check_spread(self, group: str, opened_before: int) -> None:
        """Fail if one sensor of the group has all the older connections, of which there must be many."""
        older = [now[group] for number, now in self.places.items() if number < opened_before and group in now]
        if len(older) >= WATCHED // 2 and len(set(older)) == 1:
            raise LabError(f"all {len(older)} older connections have piled up on {older[0]}")
