"""Child processes, and waiting for conditions."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Word = str | int | Path

# The timeout of every wait, in seconds. Only a failure reaches it, so it is long enough for a loaded machine.
PATIENCE = float(os.environ.get("HEADGATE_PATIENCE", "60"))


class LabError(AssertionError):
    """Something did not start, finish or add up."""


def wait_until(probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Return the first true value that probe gives."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


class Process:
    """A running command whose output goes to a log. It dies with the thread that started it."""

    def __init__(self, command: Sequence[Word], log: Path, environment: Mapping[str, str]) -> None:
        self.name = log.stem.partition("-")[2]
        self.log = log
        with log.open("wb") as output:
            self.child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                cwd=log.parent,
                start_new_session=True,
            )
        self.pid = self.child.pid

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def alive(self) -> bool:
        return self.child.poll() is None

    def failure(self, what: str) -> LabError:
        return LabError(f"{self.name}: {what}\n{self.output()[-3000:]}")

    def wait_for(self, probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
        """Like wait_until, but fails at once if the process ends."""

        def checked() -> T | None:
            was_alive = self.alive()
            value = probe()
            if not value and not was_alive:
                raise self.failure(f"ended with status {self.child.returncode} before {what}")
            return value

        return wait_until(checked, f"{what} ({self.name})", timeout)

    def wait_for_output(self, text: str) -> None:
        self.wait_for(lambda: text in self.output(), f"the output {text!r}")

    def wait(self, timeout: float = PATIENCE) -> int:
        """Return the exit status, which is negative after death by a signal."""
        try:
            return self.child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self.failure(f"still runs after {timeout:g} s") from None

    def succeed(self) -> str:
        """Wait for status 0, and return the output."""
        if status := self.wait():
            raise self.failure(f"ended with status {status}")
        return self.output()

    def signal(self, number: int) -> None:
        """Send a signal. After SIGSTOP, wait until every thread has stopped."""
        self.child.send_signal(number)
        if number == signal.SIGSTOP:
            options = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
            self.wait_for(lambda: os.waitid(os.P_PID, self.pid, options), "it to stop")

    def stop(self) -> str:
        """Send SIGTERM, wait for status 0, and return the output."""
        self.signal(signal.SIGTERM)
        return self.succeed()

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()
