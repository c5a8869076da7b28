"""Looks at single threads of a child process, and holds them still."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_ANY_THREAD = 0x40000000


def named(pid: int, prefix: str) -> list[int]:
    """The ids of the threads whose names start so, in the order of their names."""
    names = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        # A thread may end between the listing and the read.
        with suppress(FileNotFoundError, ProcessLookupError):
            names[int(task.name)] = (task / "comm").read_text()
    return sorted((thread for thread in names if names[thread].startswith(prefix)), key=names.__getitem__)


def _status(thread: int) -> list[str]:
    return Path(f"/proc/{thread}/task/{thread}/stat").read_text().rpartition(")")[2].split()


def is_runnable(thread: int) -> bool:
    return _status(thread)[0] == "R"


def user_ticks(thread: int) -> int:
    return int(_status(thread)[11])


def _ptrace(request: int, thread: int) -> None:
    if ctypes.CDLL(None, use_errno=True).ptrace(request, thread, None, None):
        raise OSError(ctypes.get_errno(), f"ptrace of thread {thread}")


@contextmanager
def held(thread: int) -> Iterator[None]:
    """Stops this thread alone, which no signal can do."""
    _ptrace(PTRACE_SEIZE, thread)
    _ptrace(PTRACE_INTERRUPT, thread)
    os.waitpid(thread, WAIT_FOR_ANY_THREAD)
    try:
        yield
    finally:
        _ptrace(PTRACE_DETACH, thread)
