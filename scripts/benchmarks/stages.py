"""What each stage of a pipeline spends on a packet."""

from dataclasses import dataclass, replace
from statistics import mean

from .daemon import Daemon
from .rows import CROSSING, SHARE, Reading
from .testbed import CONTROL_CPU, FORWARDING_CPU, Testbed

STAGES = ("rx", "worker", "tx")


@dataclass(frozen=True)
class Stages:
    """Each stage has a launch in which it gets a CPU to itself, because preemption would count as work."""

    daemon: Daemon
    label = "pipeline"

    def _launch(self, stage: str, testbed: Testbed) -> Reading:
        cpus = (FORWARDING_CPU if role == stage else CONTROL_CPU for role in ("main", *STAGES))
        placement = ",".join(f"{lcore}@{cpu}" for lcore, cpu in enumerate(cpus))
        with Testbed(testbed.settings) as own:
            return replace(self.daemon, placement=placement).measure(own)

    def measure(self, testbed: Testbed) -> Reading:
        launches = {stage: self._launch(stage, testbed) for stage in STAGES}
        costs = {stage: launch[stage] for stage, launch in launches.items()}
        means = {key: mean(launch[key] for launch in launches.values()) for key in (SHARE, CROSSING)}
        return costs | means | {"sum": sum(costs.values())}
