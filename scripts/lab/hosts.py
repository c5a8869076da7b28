"""Servers as an operator sees them: the programs are on PATH, and use their default paths."""

from pathlib import Path

from .build import BUILD
from .lab import Lab
from .process import Process, Word
from .sandbox import hugepage_mounts

# /etc gets an overlay, so that what is written there stays in the namespace too.
PRIVATE_MOUNTS = """
mount -t tmpfs -o mode=755 tmpfs /run
mount -t sysfs sysfs /sys
mkdir /run/etc /run/etc.work
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work overlay /etc
mkdir -p /etc/headgate
for folder; do mount -t hugetlbfs hugetlbfs "$folder"; done
echo mounted
exec sleep infinity
"""


class Host:
    """It has a network, /run, /sys, /etc and hugepage files of its own, which end with the lab."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.folder = lab.path("home")
        self.folder.mkdir()
        self._mounts = lab.start(
            "unshare", "--mount", "--net", "sh", "-ec", PRIVATE_MOUNTS, "sh", *hugepage_mounts()
        )
        self._mounts.wait_for_output("mounted\n")
        self.run("sysctl -qw net.ipv6.conf.default.disable_ipv6=1")

    def plug(self, name: str, cable: str) -> None:
        """Take the far end of one of the lab's cables as the interface of this name."""
        self.lab.network.ip(f"link set dev {cable} netns {self._mounts.pid} name {name}")
        self.run(
            f"ip link set {name} up; until ip link show {name} | grep -q 'state UP'; do sleep 0.01; done"
        )

    def start(self, command: str, *arguments: Word) -> Process:
        """Start a line of shell. If it is one program, the process is that program's."""
        enter = ("nsenter", "--mount", "--net", f"--target={self._mounts.pid}", f"--wd={self.folder}")
        path = f"PATH={BUILD}:{self.lab.environment['PATH']}"
        shell = ("env", "--unset=RUNTIME_DIRECTORY", path, "bash", "-eo", "pipefail", "-c", command, "bash")
        return self.lab.start(*enter, *shell, *arguments, name=Path(command.split()[0]).name)

    def run(self, command: str, *arguments: Word) -> str:
        return self.start(command, *arguments).succeed()

    def write(self, path: str, text: str) -> None:
        self.run('printf %s "$2" > "$1"', path, text)
