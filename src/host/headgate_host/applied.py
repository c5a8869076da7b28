"""The plans that are applied and the files that they wrote. No other file is ever removed."""

import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from .errors import Failure, Refusal
from .plan import CONFIGS, Plan
from .render import GRUB_FILE
from .system import System

RECORD = "/var/lib/headgate-host/applied.json"
OUR_PARAMETERS = re.compile(r"\b(isolcpus|nohz_full|rcu_nocbs|irqaffinity|(default_)?hugepages(z)?)=")


def _write(path: Path, text: str) -> None:
    """All or nothing, since half a GRUB file would break the next boot."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with draft.open("w") as file:
        if path.exists():
            shutil.copymode(path, draft)
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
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

    def of(self, role: str) -> Plan | None:
        return next((plan for plan in self.plans if plan.role == role), None)

    def is_edited(self, role: str) -> bool:
        """Whether the role's configuration file is there, and is not as apply wrote it."""
        return self._foreign(CONFIGS[role])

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

    def change_to(self, plans: list[Plan], files: dict[str, str], edits: dict[str, str]) -> list[str]:
        """Returns a line for each file that it touched. A Refusal comes before any change.

        edits has the new text of files that are the user's, and stay so.
        """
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
        done = [f"wrote {name}" for name in due]
        for name, text in edits.items():
            if self.system.path(name).read_text(encoding="utf-8-sig") != text:
                _write(self.system.path(name).resolve(), text)
                done.append(f"updated {name}, keeping your edits")
        done += [self._remove(name) for name in self.files if name not in files | edits]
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
