"""Helpers for the ledger, which is the counters that `headgatectl stats --json` prints."""

import re
from collections import Counter
from typing import Any

from .process import LabError

Ledger = dict[str, Any]


def sensor(ledger: Ledger, name: str) -> dict[str, Any]:
    """The entry of the sensor with this name or identity."""
    entries: list[dict[str, Any]] = ledger["sensors"]
    for entry in entries:
        if name in (entry["name"], entry["identity"]):
            return entry
    raise LabError(f"no sensor {name} among {[entry['name'] for entry in entries]}")


def family(ledger: Ledger, name: str) -> list[dict[str, Any]]:
    """The entry with this name or identity, or else those that count= or threads= made of it."""
    for numbers in ("", r"/?\d+"):
        pattern = re.compile(re.escape(name) + numbers)
        if entries := [
            entry
            for entry in ledger["sensors"]
            if pattern.fullmatch(entry["name"]) or pattern.fullmatch(entry["identity"])
        ]:
            return entries
    return []


def drops(ledger: Ledger) -> dict[str, int]:
    """The drop counters that are not zero, by name: missed, REASON, or GROUP.REASON for a group's."""
    counts = {"missed": ledger["missed"], **ledger["dropped"]}
    for name, group in ledger["groups"].items():
        counts |= {f"{name}.{reason}": count for reason, count in group["dropped"].items()}
    return {reason: count for reason, count in counts.items() if count}


def unaccounted(ledger: Ledger) -> dict[str, int]:
    """The groups that do not balance, each with the frames that are neither dropped nor delivered."""
    delivered: Counter[str] = Counter()
    for entry in ledger["sensors"]:
        delivered[entry["group"]] += entry["delivered"]
    passed = ledger["received"] - sum(ledger["dropped"].values())
    gaps = {
        name: passed - sum(group["dropped"].values()) - delivered[name]
        for name, group in ledger["groups"].items()
    }
    return {name: gap for name, gap in gaps.items() if gap}


def check_balance(ledger: Ledger) -> None:
    if gaps := unaccounted(ledger):
        raise LabError(f"the ledger does not balance: {gaps} in {ledger}")
