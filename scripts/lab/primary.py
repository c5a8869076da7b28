"""A running DPDK primary process: the daemon or an agent."""

import json
import socket
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

from .build import program
from .ledger import Ledger, family, unaccounted
from .process import PATIENCE, LabError, Process, Word
from .sandbox import NewReader, Sandbox


class Primary:
    """Lab.daemon and Lab.agent make one. lcores is the number of forwarding lcores, without the main one."""

    def __init__(
        self,
        lab: Sandbox,
        name: str,
        options: Sequence[Word],
        ports: Sequence[str],
        lcores: int,
        eal: Sequence[str],
    ) -> None:
        self.lab = lab
        self.prefix = lab.prefix()
        self.control = lab.folder / f"{self.prefix}.sock"
        self.runtime_directory = lab.folder / "dpdk" / self.prefix
        flags = [*lab.eal(self.prefix, f"0-{lcores}", ports), *eal]
        self.command = [program(name), *flags, "--", "--control", self.control, *options]
        self.process = self.start()

    def start(self) -> Process:
        """Start it, or start it again after its end, and wait until it forwards."""
        self.process = self.lab.start(*self.command)
        self.process.wait_for_output("forwarding")
        self.stats()  # An error message may contain that word too, so check that it answers.
        return self.process

    def stop(self) -> str:
        return self.process.stop()

    def ctl_command(self, *words: Word) -> list[str]:
        return [str(word) for word in (program("headgatectl"), "--control", self.control, *words)]

    def ctl(self, *words: Word, status: int = 0) -> str:
        """Run headgatectl, which must exit with this status. Returns stdout, or stderr if that is not 0."""
        done = subprocess.run(
            self.ctl_command(*words), capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        if done.returncode != status:
            raise self.process.failure(f"headgatectl {words} gave status {done.returncode}: {done.stderr}")
        return done.stderr if status else done.stdout

    def request(self, command: str, **arguments: object) -> Any:
        """Ask the control socket directly, which is quick enough to poll."""
        try:
            with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as replies:
                link.settimeout(PATIENCE)
                link.connect(str(self.control))
                link.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
                reply = json.loads(replies.readline())
        except (OSError, ValueError) as error:
            raise self.process.failure(f"no answer to {command}: {error}") from None
        if "error" in reply:
            raise LabError(reply["error"])
        return reply["result"]

    def telemetry(self, command: str) -> Any:
        """Ask DPDK's telemetry socket."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
            link.settimeout(PATIENCE)
            link.connect(str(self.runtime_directory / "dpdk_telemetry.v2"))
            size = json.loads(link.recv(1024))["max_output_len"]
            link.send(command.encode())
            return json.loads(link.recv(size))[command.partition(",")[0]]

    def stats(self) -> Ledger:
        ledger: Ledger = self.request("stats")
        return ledger

    def wait_for(self, condition: Callable[[Ledger], object], what: str, timeout: float = PATIENCE) -> Ledger:
        """Return the first ledger that meets the condition."""
        ledger: Ledger = {}

        def probe() -> Ledger | None:
            nonlocal ledger
            ledger = self.stats()
            return ledger if condition(ledger) else None

        try:
            return self.process.wait_for(probe, what, timeout)
        except LabError as error:
            raise LabError(f"{error}\nthe last ledger: {json.dumps(ledger)}") from None

    def rest(self, received: int = 0, read: bool = True) -> Ledger:
        """Wait until that many frames were received, and each is counted as delivered or dropped.

        With read, also wait until the sensors have emptied their queues.
        """

        def at_rest(ledger: Ledger) -> bool:
            queued = read and any(entry.get("queued") for entry in ledger["sensors"])
            return ledger["received"] >= received and not queued and not unaccounted(ledger)

        return self.wait_for(at_rest, f"{received} frames and a balanced ledger at rest")

    def await_reader(self, reader: NewReader) -> None:
        """Wait until the reader's sensors are up, unless it has ended or leaves frames unread."""

        def noticed(ledger: Ledger) -> bool:
            entries = [entry for name in reader.sensors for entry in family(ledger, name)]
            awaited = [entry for entry in entries if entry["state"] == "down" and not entry.get("queued")]
            return not awaited or not reader.process.alive()

        if reader.control in (None, self.control) and self.process.alive():
            self.wait_for(noticed, f"{reader.sensors} to be up")

    def wait_for_state(self, state: str, *names: str) -> Ledger:
        """Wait until the named sensors, or all, are in the state."""

        def reached(ledger: Ledger) -> bool:
            states = {entry["name"]: entry["state"] for entry in ledger["sensors"]}
            return all(states[name] == state for name in names or states)

        return self.wait_for(reached, f"sensors to be {state}")
