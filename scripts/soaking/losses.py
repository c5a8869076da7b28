"""Checks that whenever a sensor lacks a frame that it was owed, the daemon's status says so."""

import json
from collections import Counter

from lab import LabError, wait_until
from lab.ledger import unaccounted

from .site import RECORDED_GROUPS, Site


class LossChecker:
    """Compares what was sent with the sensors' own captures, and takes nothing of that from the ledger.

    Each group is owed every frame of Site.send, so the generator must be silent from begin to end. The counts
    start afresh with each fault, or the losses of one would cover for those of the next.
    """

    def __init__(self, site: Site) -> None:
        self.site = site
        self.active = False
        self.checks = self.shortfalls = 0
        self.sent_before = 0
        self.got_before: Counter[str] = Counter()
        self.admitted_before: Counter[str] = Counter()

    def admitted(self) -> Counter[str]:
        """The loss in `headgatectl status` that each group may have had."""
        status = json.loads(self.site.daemon.ctl("status", "--json"))
        loss: Counter[str] = Counter()
        for group in RECORDED_GROUPS:
            elsewhere = sum(entry["loss"] for entry in status["sensors"] if entry["group"] != group)
            loss[group] = status["loss"] - elsewhere
        return loss

    def captured(self) -> Counter[str]:
        # A capture on a full disk has frames for a moment that are then taken back.
        self.site.daemon.wait_for(lambda now: not unaccounted(now), "a balanced ledger")
        return self.site.captures.count()

    def begin(self) -> None:
        self.site.wait_until_idle()
        self.admitted_before = self.admitted()
        self.sent_before, self.got_before = self.site.sent, self.captured()
        self.active = True

    def forget(self) -> None:
        """Call it when the daemon has started again, with a ledger of zeros."""
        self.admitted_before.clear()
        self.sent_before, self.got_before = self.site.sent, self.site.captures.count()

    def end(self) -> None:
        self.active = False

    def lacking(self) -> Counter[str]:
        owed, got = self.site.sent - self.sent_before, self.captured() - self.got_before
        return Counter(dict.fromkeys(RECORDED_GROUPS, owed)) - got

    def check(self) -> None:
        """Wait until each frame is in a capture or counted as loss."""
        if not self.active:
            return
        lacking: Counter[str] = Counter()
        unsaid: Counter[str] = Counter()

        def all_is_said() -> bool:
            nonlocal lacking, unsaid
            admitted = self.admitted() - self.admitted_before if self.lacking() else Counter()
            lacking = self.lacking()
            unsaid = lacking - admitted
            return not unsaid

        try:
            wait_until(all_is_said, "the status to count every missing frame")
        except LabError as error:
            status = self.site.daemon.ctl("status")
            raise LabError(f"{error}; it leaves out {dict(unsaid)}:\n{status}") from None
        self.checks += 1
        self.shortfalls += bool(lacking)
        summary = self.site.daemon.ctl("status").splitlines()[1] if lacking else ""
        if summary.startswith(("Nothing lost", "No loss counted")) and self.lacking():
            raise LabError(f'the status says "{summary}", but these groups lack frames: {dict(lacking)}')
