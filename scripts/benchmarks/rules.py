"""Seeded drop rules, and their text for each runner."""

import random
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import NamedTuple

from .testbed import Testbed

Ports = tuple[int, int]
TCP, UDP = 6, 17
ANY_PORT = (0, 65535)
SERVICES = (80, 443, 53, 22, 25, 445, 3389, 8080, 123, 993)
CLIENTS, SERVERS = 0x0A000000, 0xAC100000
IPV6_PREFIX = 0xFD00 << 112


class Rule(NamedTuple):
    source: int
    source_length: int
    target: int
    target_length: int
    sports: Ports = ANY_PORT
    dports: Ports = ANY_PORT
    protocol: int = 0

    def classbench(self) -> str:
        """As headgate and l3fwd both read it."""
        ends = (
            f"{IPv4Address(self.source)}/{self.source_length} {IPv4Address(self.target)}/{self.target_length}"
        )
        ports = "{} : {} {} : {}".format(*self.sports, *self.dports)
        return f"@{ends} {ports} {self.protocol}/{0xFF * bool(self.protocol):#04x}\n"

    def ipv6(self) -> str:
        """The same rule for the same addresses behind IPV6_PREFIX."""
        text = f"drop from {IPv6Address(IPV6_PREFIX | self.source)}/{96 + self.source_length}"
        text += f" to {IPv6Address(IPV6_PREFIX | self.target)}/{96 + self.target_length}"
        text += f" proto {self.protocol}" if self.protocol else ""
        for word, (low, high) in (("sport", self.sports), ("dport", self.dports)):
            text += f" {word} {low}-{high}" if (low, high) != ANY_PORT else ""
        return text + "\n"


def client(rng: random.Random) -> int:
    return CLIENTS | rng.getrandbits(22)


def server(rng: random.Random) -> int:
    return SERVERS | rng.getrandbits(20)


def transport(rng: random.Random) -> int:
    return rng.choice((TCP, TCP, UDP))


def _rule(rng: random.Random) -> Rule:
    here, there = client(rng), server(rng)
    service, high, protocol = (rng.choice(SERVICES),) * 2, (rng.randrange(1024, 65536),) * 2, transport(rng)
    shapes = [
        Rule(here, 32, 0, 0),
        Rule(0, 0, there, 32, ANY_PORT, service, protocol),
        Rule(here & ~255, 24, there & ~255, 24),
        Rule(here, 32, there, 32, high, service, protocol),
        Rule(here & ~255, 24, there & ~4095, 20, ANY_PORT, (1024, 65535), protocol),
    ]
    return rng.choices(shapes, weights=(2, 2, 2, 3, 1))[0]


@cache
def random_rules(count: int, seed: int) -> list[Rule]:
    rng = random.Random(f"rules {seed}")
    return [_rule(rng) for _ in range(count)]


def _blocklist(count: int, seed: int) -> str:
    """Mostly single hosts, as published lists are, and none that matches the traffic."""
    rng = random.Random(f"list {seed}")
    lines = []
    for length in rng.choices((32, 28, 24), weights=(8, 1, 1), k=count):
        address = rng.randrange(11 << 24, 127 << 24) >> 32 - length << 32 - length
        lines.append(f"{IPv4Address(address)}/{length}\n")
    return "".join(lines)


@dataclass(frozen=True)
class Rules:
    count: int
    ipv6: bool = False
    wide: bool = False  # Adds two last rules, which drop the traffic of a sixteenth of the clients.
    listed: int = 0  # Adds a drop list of this many prefixes.
    first: str = ""  # A rule to put before the others.
    last: str = ""  # And one to put after them.

    def each(self, testbed: Testbed) -> list[Rule]:
        return (
            random_rules(self.count, testbed.settings.seed)
            + [Rule(CLIENTS, 14, 0, 0), Rule(0, 0, CLIENTS, 14)] * self.wide
        )

    def text(self, testbed: Testbed) -> str:
        text = self.first and self.first + "\n"
        if self.listed:
            seed = testbed.settings.seed
            path = testbed.cached_file(
                f"{self.listed}.netset", lambda new: new.write_text(_blocklist(self.listed, seed))
            )
            text += f"drop host list {path.name}\n"
        return (
            text + "".join(map(Rule.ipv6 if self.ipv6 else Rule.classbench, self.each(testbed))) + self.last
        )

    def file(self, testbed: Testbed) -> Path:
        return testbed.cached_file(f"{hash(self):x}.rules", lambda new: new.write_text(self.text(testbed)))
