"""The plans that are applied and the files that they wrote. Only those files are ever replaced or removed."""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from .errors import Failure, Refusal
from .plan import Plan
from .render import GRUB_FILE
from .system import System

RECORD = "/var/lib/headgate-host/applied.json"
OUR_PARAMETERS = re.compile(r"\b(isolcpus|nohz_full|rcu_nocbs|irqaffinity|(default_)?hugepages(z)?)=")


def _write(path: Path, text: str) -> None:
    """All or nothing, since half a GRUB file would break the next boot."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file)
    draft.replace(path)


class Applied:
    def __init__(self, system: System) -> None:
        self.system = system
        try:
            record = json.loads(system.read(RECORD) or '{"plans": [], "files": {}}')
            self.plans = [Plan(**plan) for plan in record["plans"]]
            self.files: dict[str, str] = dict(record["files"])
        except (ValueError, LookupError, TypeError) as error:
            raise Failure(
                f"{system.path(RECORD)}: damaged ({error}); remove it and the files that "
                "headgate-host(8) lists, then apply again"
            ) from None

    def others(self, role: str) -> list[Plan]:
        return [plan for plan in self.plans if plan.role != role]

    def _foreign(self, name: str, *texts: str) -> bool:
        """Whether the file holds something that neither came from here nor is one of these texts."""
        path = self.system.path(name)
        return path.exists() and path.read_text(errors="replace") not in (self.files.get(name), *texts)

    def refuse_rival_parameters(self) -> None:
        """Given twice, the kernel obeys the first of some of these parameters and the last of others."""
        grub = self.system.path("/etc/default/grub")
        for path in [grub, *sorted(grub.parent.glob("grub.d/*.cfg"))]:
            if not path.exists() or path == self.system.path(GRUB_FILE):
                continue
            for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
                if rival := OUR_PARAMETERS.search(line.partition("#")[0]):
                    raise Refusal(f"{path}:{number}: sets {rival[1]}, which the plan sets too; take it out")

    def change_to(self, plans: list[Plan], files: dict[str, str]) -> list[str]:
        """Returns a line for each file that it touched. A Refusal comes before any change."""
        due = {
            name: text
            for name, text in files.items()
            if text != self.files.get(name) or not self.system.path(name).exists()
        }
        for name, text in due.items():
            if self._foreign(name, text):
                raise Refusal(
                    f"{self.system.path(name)}: was written or edited by hand, and would be replaced; "
                    "move it away, and bring your changes over afterwards"
                )
        for name, text in due.items():
            _write(self.system.path(name), text)
        done = [f"wrote {name}" for name in due] + [self._remove(n) for n in self.files if n not in files]
        self.plans, self.files = plans, files
        if plans:
            record = {"plans": [asdict(plan) for plan in plans], "files": files}
            _write(self.system.path(RECORD), json.dumps(record, indent=1) + "\n")
        else:
            self.system.path(RECORD).unlink(missing_ok=True)
        return done

    def _remove(self, name: str) -> str:
        if self._foreign(name):
            return f"kept {name}, which was edited"
        path = self.system.path(name)
        path.unlink(missing_ok=True)
        if path.parent.name.endswith(".service.d"):
            with suppress(OSError):
                path.parent.rmdir()
        return f"removed {name}"
