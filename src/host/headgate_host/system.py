"""The machine's files and tools. With a root other than /, the files are an image's."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from .errors import Failure


@dataclass(frozen=True)
class System:
    root: Path

    @property
    def live(self) -> bool:
        return self.root.resolve() == Path("/")

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def read(self, name: str) -> str:
        """A value from /proc or /sys, or "" where this kernel has none."""
        path = self.path(name)
        return path.read_text().strip() if path.exists() else ""

    def names(self, folder: str, pattern: str = "*") -> list[str]:
        return sorted(path.name for path in self.path(folder).glob(pattern))

    def link(self, name: str) -> str:
        """The last part of a symbolic link's target, or ""."""
        path = self.path(name)
        return path.readlink().name if path.is_symlink() else ""


def pci_folder(address: str) -> str:
    return f"/sys/bus/pci/devices/{address}"


def run(*command: str) -> str:
    """What the command prints, or a Failure with its complaint."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise Failure(f"{command[0]}: not found; install it, or add its folder to PATH") from None
    except subprocess.CalledProcessError as error:
        raise Failure(f"{' '.join(command)}: {error.stderr.strip()}") from None
