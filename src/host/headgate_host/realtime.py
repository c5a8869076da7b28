"""SCHED_FIFO for the forwarding threads of a running primary."""

import os

from .cpus import parse_cpus
from .errors import Failure
from .system import System

# Above every ordinary task, and below the kernel's own real-time threads.
PRIORITY = 1


def isolated_cpus(system: System) -> set[int]:
    return parse_cpus(system.read("/sys/devices/system/cpu/isolated"))


def make_realtime(system: System, pid: int) -> list[int]:
    """Raises each thread but the main one that has an isolated CPU to itself, and returns those CPUs.

    Anywhere else, a polling thread at this priority would starve its neighbours for ever.
    """
    threads = {int(name): os.sched_getaffinity(int(name)) for name in system.names(f"/proc/{pid}/task")}
    if not threads:
        raise Failure(f"realtime: there is no process {pid}; give the pid of a running headgate or agent")
    isolated = isolated_cpus(system)
    raised: list[int] = []
    for thread, cpus in threads.items():
        alone = all(cpus.isdisjoint(theirs) for other, theirs in threads.items() if other != thread)
        if thread != pid and len(cpus) == 1 and cpus <= isolated and alone:
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(PRIORITY))
            raised += cpus
    if not raised:
        raise Failure(
            f"realtime: no thread of process {pid} has an isolated CPU to itself; reboot after "
            "'headgate-host apply', or see 'headgate-host check'"
        )
    return raised
