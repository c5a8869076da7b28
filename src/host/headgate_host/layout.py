"""Decides which core does what."""

import re
from typing import NamedTuple

from . import memory
from .cpus import format_cpus
from .errors import Refusal
from .plan import Plan, Request, sensor_port
from .topology import Core, Nic, Topology

# One RX, two workers and one TX.
CORES_PER_INPUT = 4
MOST_SURICATA_THREADS = 16
MOST_SENSORS = 256
# A smaller node gives all its cores away, and leaves control to the machine's first core.
SYSTEM_CORE_FROM = 4


class Reader(NamedTuple):
    """A sensor that is a process on this machine."""

    kind: str
    name: str
    threads: int


def _readers(sensors: list[str]) -> list[Reader]:
    """Picks out what the layout depends on. The program's own --check validates the rest."""
    readers = []
    for sensor in sensors:
        identity, *words = (word.strip() for word in sensor.split(","))
        kind, _, target = identity.partition(":")
        if kind.lower() not in ("suricata", "ring", "feed", "tap"):
            continue
        options = {key.lower(): value for key, _, value in (word.partition("=") for word in words)}
        # A feed's unit is named after its device.
        is_feed = kind.lower() == "feed"
        name = target if is_feed else options.get("name", target)
        threads = options.get("threads", options.get("count", "1"))
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise Refusal(
                f"--sensor {sensor!r}: its name cannot be a unit's; use letters, digits, _, . and -"
            )
        if not threads.isdecimal():
            raise Refusal(f"--sensor {sensor!r}: {threads!r} is no count; give a whole number")
        if is_feed and "count" in options:
            if int(threads) > MOST_SENSORS:
                raise Refusal(f"--sensor {sensor!r}: that is too many feeds; ask for at most {MOST_SENSORS}")
            readers += [Reader("feed", f"{name}{number}", 1) for number in range(int(threads))]
        else:
            readers.append(Reader(kind.lower(), name, int(threads)))
    return readers


def _system_cores(topology: Topology) -> dict[int, Core]:
    """For each node, the core that keeps the kernel's work and the main lcore."""
    by_node = {node: [core for core in topology.cores if core.node == node] for node in topology.nodes}
    return {
        node: (cores if len(cores) >= SYSTEM_CORE_FROM else topology.cores)[0]
        for node, cores in by_node.items()
    }


def _take(free: list[Core], count: int, nodes: list[int]) -> list[Core]:
    """Removes cores from free: from these nodes in turn, and from others once those run out."""
    taken: list[Core] = []
    for _ in range(count):
        used = [core.node for core in taken]
        taken.append(min(free, key=lambda core: (core.node not in nodes, used.count(core.node))))
        free.remove(taken[-1])
    return taken


def _forwarding_count(request: Request, readers: list[Reader], free: list[Core], nodes: list[int]) -> int:
    near = sum(core.node in nodes for core in free)
    # Sensors need far more time a packet than headgate, so by default they get three quarters.
    room = near - sum(reader.threads for reader in readers) if request.sensors else near // 4
    return request.cores or max(1, min(room, CORES_PER_INPUT * len(request.inputs)))


def _default_sensor(free: list[Core], nodes: list[int]) -> list[str]:
    near = sum(core.node in nodes for core in free)
    return [f"suricata:ids,threads={min(near or len(free), MOST_SURICATA_THREADS)}"]


def _by_address(sensor: str, ports: dict[str, Nic]) -> str:
    """DPDK does not know a port: sensor's NIC by the name of its interface."""
    name = sensor_port(sensor)
    return f"port:{ports[name].address}{''.join(sensor.partition(',')[1:])}" if name else sensor


def _refuse_shortage(free: list[Core], forwarding: int, reading: int) -> None:
    if forwarding + reading > len(free):
        raise Refusal(
            f"too few cores: forwarding needs {forwarding} and local sensors {reading}, but beside the "
            f"system's only {len(free)} are free; lower --cores or the sensors' threads, move the sensors "
            "to other hosts, or run headgate without isolation"
        )


def _refuse_shared_nics(nics: list[Nic], others: list[Plan]) -> None:
    for nic in nics:
        for other in others:
            if nic.address in other.vfio + other.bifurcated:
                raise Refusal(
                    f"{nic}: the {other.role} has it; choose another, or run "
                    f"'headgate-host undo --role {other.role}'"
                )


def _notes(inputs: list[Nic], outputs: list[Nic], forwarding: list[Core], reading: list[Core]) -> list[str]:
    nodes = {nic.node for nic in inputs}
    notes = [
        f"output {nic} is on another node than the inputs; a slot beside them is faster"
        for nic in outputs
        if nic.node not in nodes
    ]
    if len(nodes) > 1:
        notes.append("the inputs are on different nodes, so frames cross between them; one node is faster")
    for job, cores in (("forwarding", forwarding), ("sensor", reading)):
        if far := [core.cpus[0] for core in cores if core.node not in nodes]:
            notes.append(f"the inputs' node has too few cores, so {job} CPUs {format_cpus(far)} are remote")
    return notes


def _settings(
    request: Request, inputs: list[Nic], outputs: list[Nic], sensors: list[str]
) -> dict[str, str | int | list[str]]:
    settings: dict[str, str | int | list[str] | None] = {
        "input": [
            nic.address + "".join(name.partition(",")[1:])
            for nic, name in zip(inputs, request.inputs, strict=True)
        ],
        "output": [nic.address for nic in outputs],
        "sensor": sensors,
        "buffers": request.buffers,
        "flows": request.flows,
        "idle": request.idle,
    }
    return {key: value for key, value in settings.items() if value}


def make_plan(topology: Topology, request: Request, others: list[Plan]) -> Plan:
    """Keeps clear of the cores and NICs of other plans on the same machine. Raises Refusal."""
    inputs = [topology.nic(name.partition(",")[0], "--input") for name in request.inputs]
    outputs = [topology.nic(name, "--output") for name in request.outputs]
    ports = {name: topology.nic(name, "--sensor") for name in map(sensor_port, request.sensors) if name}
    sending = [*outputs, *ports.values()]
    nics = list(dict.fromkeys(inputs + sending))
    _refuse_shared_nics(nics, others)
    if outputs and not request.sensors:
        raise Refusal("--output: no sensor is behind it; add --sensor agent:MAC, or leave it out")

    nodes = [nic.node for nic in inputs]
    system = _system_cores(topology)
    busy = {cpu for other in others for cpu in other.isolated + other.sensor_cpus}
    free = [core for core in topology.cores if core not in system.values() and busy.isdisjoint(core.cpus)]
    readers = _readers(request.sensors)
    count = _forwarding_count(request, readers, free, nodes)
    _refuse_shortage(free, count, sum(reader.threads for reader in readers) if request.sensors else 1)

    forwarding = _take(free, count, nodes)
    sensors = [_by_address(sensor, ports) for sensor in request.sensors] or _default_sensor(free, nodes)
    reading = [(reader, _take(free, reader.threads, nodes)) for reader in _readers(sensors)]
    main = system[nodes[0]]
    notes = _notes(inputs, sending, forwarding, [core for _, cores in reading for core in cores])
    if request.role == "agent":
        notes += [f"the daemon reaches this agent with --sensor agent:{nic.mac}" for nic in inputs if nic.mac]

    plan = Plan(
        role=request.role,
        vfio=[nic.address for nic in nics if not nic.bifurcated and not nic.kernel],
        bifurcated=[nic.address for nic in nics if nic.bifurcated],
        main=main.cpus[0],
        forwarding=sorted(core.cpus[0] for core in forwarding),
        isolated=sorted(cpu for core in forwarding for cpu in core.cpus),
        readers=[(r.kind, r.name, sorted(core.cpus[0] for core in cores)) for r, cores in reading],
        every_cpu=sorted(cpu for core in topology.cores for cpu in core.cpus),
        page_megabytes=memory.page_megabytes(topology),
        megabytes=memory.megabytes_by_node(
            topology, request, inputs, {main.node, *(n.node for n in sending)}, [c.node for c in forwarding]
        ),
        rule_megabytes=memory.rule_megabytes(request),
        realtime=request.realtime,
        settings=_settings(request, inputs, outputs, sensors),
        notes=notes,
        interfaces=[nic.address for nic in nics if nic.kernel],
    )
    memory.refuse_overcommit(topology, [plan, *others])
    return plan
