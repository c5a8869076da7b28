"""Launches the rows' runners in turn."""

import sys
import time
from collections.abc import Sequence
from subprocess import SubprocessError

from lab import LabError

from .rows import Reading, Round, Row, Runner
from .testbed import Settings, Testbed


def launch(runner: Runner, row: str, settings: Settings) -> Reading | None:
    """Measure once, in a fresh testbed. If that fails, print why and return None."""
    start = time.monotonic()
    try:
        with Testbed(settings) as testbed:
            reading = runner.measure(testbed)
    except (LabError, OSError, SubprocessError) as error:
        print(f"  FAILED   {row}, {runner.label}: {error}", file=sys.stderr)
        return None
    figures = ", ".join(f"{key} {value:.4g}" for key, value in reading.items())
    print(f"  {time.monotonic() - start:5.1f} s  {row}, {runner.label}: {figures}", file=sys.stderr)
    return reading


def run(rows: Sequence[Row], rounds: int, settings: Settings) -> list[Round]:
    """Every other round runs in reverse order, so that a drift in the machine's speed favours no runner."""
    first_rows: dict[Runner, str] = {}
    for row in rows:
        for runner in row.runners:
            first_rows.setdefault(runner, row.name)
    runners = list(first_rows.items())
    results: list[Round] = []
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}, {len(runners)} launches", file=sys.stderr)
        order = reversed(runners) if number % 2 else runners
        readings = {runner: launch(runner, row, settings) for runner, row in order}
        results.append({runner: reading for runner, reading in readings.items() if reading})
    return results
