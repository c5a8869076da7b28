"""The table, in Markdown."""

from collections.abc import Sequence
from statistics import median

from .rows import SHARE, Figure, Round, Row

HEADINGS = ["Row", "Path", "Figure", "Against", "Ratio", "Target", "Result"]
SHARE_TOLERANCE = 0.01


def fault(row: Row, rounds: Sequence[Round]) -> str | None:
    """The reason why the row is invalid, or None if it is valid."""
    for readings in rounds:
        for runner in row.runners:
            if runner not in readings:
                return f"{runner.label} failed"
        if row.same_share:
            ours, theirs = (readings[runner][SHARE] for runner in row.runners)
            if abs(ours - theirs) > SHARE_TOLERANCE:
                return f"forwarded {ours:.1%} against {theirs:.1%}"
    return None


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _figure(figure: Figure, rounds: Sequence[Round]) -> str:
    return f"{_number(median(map(figure.of, rounds)))} {figure.unit}"


def _cells(row: Row, rounds: Sequence[Round]) -> list[str]:
    target = ""
    if row.target is not None:
        target = f"{'≤' if row.at_most else '≥'} {row.target:g}{'x' if row.peer else ' ' + row.ours.unit}"
    if reason := fault(row, rounds):
        return [row.name, row.title, "", "", "", target, f"INVALID: {reason}"]

    values = [row.ours.of(one) / (row.peer.of(one) if row.peer else 1) for one in rounds]
    spread = f" ({_number(min(values))}-{_number(max(values))})" if len(values) > 1 else ""
    ours = _figure(row.ours, rounds)
    figures = [ours + spread, "", ""]
    if row.peer:
        against = f"{row.peer.runner.label} {_figure(row.peer, rounds)}"
        figures = [ours, against, f"{_number(median(values))}x{spread}"]
    return [
        row.name,
        row.title,
        *figures,
        target,
        target and ("met" if row.meets(median(values)) else "MISSED"),
    ]


def table(rows: Sequence[Row], rounds: Sequence[Round]) -> str:
    lines = [HEADINGS, *(_cells(row, rounds) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
