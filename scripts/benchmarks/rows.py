"""Runners, figures and rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from .testbed import Testbed

# The figures of one launch, by name. RATE is the Mpps taken from the source, and SHARE is the fraction
# of those frames that was forwarded.
Reading = dict[str, float]
RATE, SHARE = "rate", "share"
# A launch that forwards on both CPUs also gives the crossing_time that it met.
CROSSING = "crossing"


class Runner(Protocol):
    """Measures one program under one load. Runners that compare equal share one launch in each round."""

    @property
    def label(self) -> str: ...

    def measure(self, testbed: Testbed) -> Reading: ...


Round = Mapping[Runner, Reading]


@dataclass(frozen=True)
class Figure:
    """One value of a runner's reading, multiplied by factor to give the unit."""

    runner: Runner
    key: str = RATE
    unit: str = "Mpps"
    factor: float = 1

    def of(self, readings: Round) -> float:
        return readings[self.runner][self.key] * self.factor


@dataclass(frozen=True)
class Row:
    """A line of the table.

    The target is a minimum, or with at_most a maximum. It applies to the ratio of ours to the peer, or
    without a peer to our figure itself. With same_share, both must forward the same fraction of the frames.
    """

    name: str
    title: str
    ours: Figure
    peer: Figure | None = None
    target: float | None = None
    at_most: bool = False
    same_share: bool = False

    @property
    def runners(self) -> list[Runner]:
        return [figure.runner for figure in (self.ours, self.peer) if figure]

    def meets(self, value: float) -> bool:
        return self.target is None or (value <= self.target if self.at_most else value >= self.target)


def versus(
    name: str, title: str, ours: Runner, peer: Runner, target: float | None = None, same_share: bool = True
) -> Row:
    """A row that compares the rates of two runners."""
    return Row(name, title, Figure(ours), Figure(peer), target, same_share=same_share)


def abbreviate(number: int) -> str:
    """1k for 1,000, and 10M for 10,000,000."""
    for unit, size in (("M", 10**6), ("k", 10**3)):
        if number and not number % size:
            return f"{number // size}{unit}"
    return str(number)
