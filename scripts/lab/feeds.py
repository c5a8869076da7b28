"""Stock libpcap programs on feeds, as a user without privileges. They need no running primary."""

import shutil
from pathlib import Path

from .build import program
from .process import Process, Word
from .readers import Suricata, suricata_command
from .sandbox import NewReader, Sandbox
from .stock import Tcpdump

USER = "nobody"


def folder_for_user(lab: Sandbox) -> Path:
    """A fresh folder that USER can write to."""
    lab.folder.chmod(0o711)
    folder = lab.path("files")
    folder.mkdir()
    shutil.chown(folder, USER)
    return folder


def install_for_user(lab: Sandbox) -> Path:
    """A folder with copies of headgatectl and its library, since the build folder may be closed to USER."""
    folder = folder_for_user(lab)
    for name in ("headgatectl", "libheadgate-pcap.so"):
        shutil.copy(program(name), folder)
    return folder


def run_as_user(lab: Sandbox, control: Path, sensors: str, *command: Word) -> Process:
    """Start a command through `headgatectl run --user`."""
    copies = install_for_user(lab)
    run: list[Word] = [copies / "headgatectl", "--control", control, "run", sensors, "--user", USER, "--"]
    return lab.start("env", "-C", copies, *run, *command, name=Path(str(command[0])).name)


class FeedTcpdump(Tcpdump):
    def __init__(self, lab: Sandbox, control: Path, feed: str) -> None:
        self.capture = folder_for_user(lab) / "tcpdump.pcap"
        command: list[Word] = ["tcpdump", "--packet-buffered", "-i", f"feed:{feed}", "-w", self.capture]
        self.process = run_as_user(lab, control, f"feed:{feed}", *command)
        self.process.wait_for_output("listening on")
        lab.new_readers.append(NewReader(self.process, [f"feed:{feed}"], control))


class FeedSuricata(Suricata):
    """Suricata with a thread for each feed of the sensor feed:NAME,count=N."""

    def __init__(self, lab: Sandbox, control: Path, name: str, count: int, rules: Path) -> None:
        self.folder, command = suricata_command(lab, rules)
        shutil.chown(self.folder, USER)
        devices = [f"--pcap=feed:{name}{number}" for number in range(count)]
        self.process = run_as_user(lab, control, name, *command, "--runmode=workers", *devices)
        self.process.wait_for_output("Engine started")
        lab.new_readers.append(NewReader(self.process, [name], control))
