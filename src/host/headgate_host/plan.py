"""What the user asks for, and the plan that answers it."""

from dataclasses import dataclass, field

# Each role's program, which also names its unit, and its configuration file.
PROGRAMS = {"daemon": "headgate", "agent": "headgate-agent"}
CONFIGS = {"daemon": "/etc/headgate/headgate.yaml", "agent": "/etc/headgate/agent.yaml"}


def sensor_port(sensor: str) -> str:
    """The port of a port: sensor, or "" for any other kind."""
    kind, _, target = sensor.partition(",")[0].partition(":")
    return target.strip() if kind.strip().lower() == "port" else ""


@dataclass(frozen=True)
class Request:
    role: str
    inputs: list[str]
    outputs: list[str]
    sensors: list[str]
    cores: int | None
    buffers: int | None
    flows: int | None
    rule_memory: int | None
    idle: str | None
    realtime: bool


@dataclass(frozen=True)
class Plan:
    """Plain data, since an applied plan is kept as JSON."""

    role: str
    vfio: list[str]  # PCI addresses
    bifurcated: list[str]
    main: int
    forwarding: list[int]
    isolated: list[int]  # the forwarding CPUs and their siblings
    readers: list[tuple[str, str, list[int]]]  # a local sensor's kind and name, and a CPU for each thread
    every_cpu: list[int]
    page_megabytes: int
    megabytes: list[int]  # of hugepages, by node
    realtime: bool
    settings: dict[str, str | int | list[str]]  # the YAML file's, but for eal
    notes: list[str]
    rule_megabytes: int = 0  # of ordinary memory
    interfaces: list[str] = field(default_factory=list)  # that stay with the kernel
    text: str = ""  # of the YAML file, if the plan was made for one of the user's
    in_place: bool = False  # that file is the installed one, and stays the user's

    @property
    def program(self) -> str:
        return PROGRAMS[self.role]

    @property
    def sensor_cpus(self) -> list[int]:
        return [cpu for _, _, cpus in self.readers for cpu in cpus]
