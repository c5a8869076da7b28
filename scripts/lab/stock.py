"""More ways to run stock programs as sensors. Each constructor returns once its program reads."""

from pathlib import Path

from . import pcap
from .lab import Lab
from .readers import Suricata, suricata_command
from .sandbox import NewReader


class Tcpdump:
    def __init__(self, lab: Lab, interface: str, *more_options: str) -> None:
        self.capture = lab.path("tcpdump.pcap")
        options = ["-Z", "root", "-B", "65536", "--immediate-mode", "--packet-buffered", *more_options]
        self.process = lab.start("tcpdump", *options, "-i", interface, "-w", self.capture)
        self.process.wait_for_output("listening on")
        lab.new_readers.append(NewReader(self.process, [f"tap:{interface}"]))

    def _has(self, count: int) -> bool:
        try:
            return self.capture.stat().st_size >= pcap.FILE_HEADER.size and len(self._read()) >= count
        except ValueError:  # It is in the middle of a frame.
            return False

    def _read(self) -> list[bytes]:
        return pcap.read(self.capture)

    def frames(self, count: int) -> list[bytes]:
        """Wait for that many frames, stop it, and return all that it wrote."""
        self.process.wait_for(lambda: self._has(count), f"{count} frames")
        self.process.stop()
        return self._read()


class SniffingSuricata(Suricata):
    """Suricata capturing from a kernel interface with libpcap."""

    def __init__(self, lab: Lab, interface: str, rules: Path) -> None:
        self.folder, command = suricata_command(lab, rules)
        self.process = lab.start(*command, "--runmode=single", f"--pcap={interface}")
        self.process.wait_for_output("Engine started")
        lab.new_readers.append(NewReader(self.process, [f"tap:{interface}"]))


class RoomySuricata(Suricata):
    """Suricata on a suricata: sensor, with tables that a SYN flood does not fill."""

    settings = "flow: {memcap: 2gb, hash-size: 1048576}\nstream: {memcap: 2gb}\n"
