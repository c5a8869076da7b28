"""Races headgate against its peers, and prints each figure beside its target.

It installs what it needs, builds with the package's compiler flags in build-bench/ (or takes
$HEADGATE_BUILD as it is), and borrows hugepages. It needs root and two quiet CPUs, and opens no
PCI device and no interface of the host. Status 1 means that a runner failed or did another job
than its peer; a missed target is only printed.
"""

import argparse
import shlex
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lab import BUILD

from . import report, rounds, sections, targets
from .rows import Row
from .testbed import CPUS, Settings

SLOW_ROWS = ("alerts", "spread", "endurance", "highest", "encrypted-suricata")

EXAMPLES = """examples:
  sudo scripts/bench                         the main table
  sudo scripts/bench --rounds 1 ipv6 agent   two rows, once
  sudo scripts/bench --seed 7 race           every row whose name starts with race-
  sudo scripts/bench --hold 60 churn         keep that row's daemon running, for perf
"""


def _within(least: float, most: float, kind: type[float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most}")
        return value

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawTextHelpFormatter
    )
    add, seconds = parser.add_argument, _within(0.1, 86400, float)
    add("names", nargs="*", metavar="NAME", help="a section, a row, or a row's name up to a hyphen (main)")
    add("--list", action="store_true", help="show the sections and rows")
    add("--rounds", type=_within(1, 1000), help=f"launches of each runner (3; {', '.join(SLOW_ROWS)}: 1)")
    add("--seed", type=_within(0, 2**64 - 1), default=1, help="of rules and traffic (1)")
    add("--seconds", type=seconds, default=1, help="measured in a launch (1)")
    add("--endurance", type=seconds, default=600, metavar="SECONDS", help="of the endurance run (600)")
    add("--gbits", type=_within(0.01, 400, float), default=30, help="offered in it (30)")
    add("--flows", type=_within(1000, 100_000), default=1000, help="in rows that name no number (1000)")
    add("--flood", type=_within(1, 10**7), default=100_000, help="SYNs a second in alerts (100000)")
    add("--options", type=shlex.split, default=[], help="more for the daemon, as --options='--key flow'")
    add("--hold", type=seconds, metavar="SECONDS", help="one launch this long, without peers; prints its pid")
    add("--parse-only", action="store_true", help=argparse.SUPPRESS)
    return parser


def _sections(flows: int) -> dict[str, list[Row]]:
    return {"main": list(targets.rows(flows))} | {
        section.__name__: list(section()) for section in sections.ALL
    }


def _named(name: str, by_section: dict[str, list[Row]]) -> list[Row]:
    rows = [row for section in by_section.values() for row in section]
    exact = by_section.get(name) or [row for row in rows if row.name == name]
    return exact or [row for row in rows if row.name.startswith(f"{name}-")]


def main() -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args()
    by_section = _sections(arguments.flows)
    if arguments.list:
        for name, section in by_section.items():
            print(name, *(f"  {row.name:26}{row.title}" for row in section), sep="\n")
        return 0
    rows: list[Row] = []
    for name in arguments.names or ["main"]:
        if not (named := _named(name, by_section)):
            parser.error(f"there is no section or row {name!r}; --list shows them")
        rows += [row for row in named if row not in rows]
    if len(CPUS) < 2:
        parser.error("it needs two CPUs, and may use only one; widen its affinity")
    if arguments.parse_only:
        return 0

    hold = arguments.hold
    if hold:
        rows = [replace(row, peer=None, target=None, same_share=False) for row in rows]
    count = arguments.rounds or (1 if hold or any(row.name.startswith(SLOW_ROWS) for row in rows) else 3)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        seconds = hold or arguments.seconds
        settings = Settings(
            Path(scratch),
            arguments.seed,
            seconds,
            arguments.endurance,
            arguments.gbits,
            arguments.flood,
            bool(hold),
            arguments.options,
        )
        results = rounds.run(rows, count, settings)
    print(f"\n{BUILD}, seed {arguments.seed}, rounds {count}: medians (least-most)\n")
    print(report.table(rows, results))
    return any(report.fault(row, results) for row in rows)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
