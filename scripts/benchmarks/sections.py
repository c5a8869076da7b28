"""The sections beside the main table, which run when they are named."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from signal import SIGKILL, SIGTERM
from statistics import mean

from .captures import IMIX, IMIX_SIZES
from .control import COMMANDS, Control, Loading
from .daemon import Daemon, agents
from .delivery import SENSORS, Delivery
from .failover import Failover
from .feeds import feeds
from .history import history
from .inputs import inputs
from .overload import CONNECTIONS, SPREAD_SEEDS, Alerts, Spread
from .paced import BURST_FRAMES, BURST_RATE, LOSS_TARGET, Endurance, Highest, Idle
from .rows import Figure, Row, abbreviate, versus
from .rules import Rules
from .shunts import shunts
from .sources import Looped, Synthetic
from .stages import STAGES, Stages
from .targets import RULES, SYNTHETIC_RULES, crossing_row, standard_daemon
from .testbed import BOTH_CPUS, PINNED, TWO_WORKERS

FLOW_COUNTS = (1000, 100_000)
PREAMBLE_AND_GAP = 20
FEATURE_TARGETS = {
    "shunt-never-1k": 0.85,
    "rule-vlan-1k": 0.85,
    "snaplen-1k": 0.9,
    "balanced-100k": 0.8,
    "realistic-balanced": 0.8,
}


def rules() -> Iterator[Row]:
    sets = {"10k": Rules(10_000), "100k": Rules(100_000), "list": Rules(0, listed=10**6)}
    titles = {"10k": "10,000 rules", "100k": "100,000 rules", "list": "a list of 1M prefixes"}
    load = {name: Figure(Loading(each), "load", "ms") for name, each in sets.items()}
    yield Row("load-100k", "100,000 rules, against 10,000", load["100k"], load["10k"], 15, at_most=True)
    yield Row("load-list", titles["list"], load["list"], target=5000, at_most=True)
    for name, each in sets.items():
        memory = Figure(Loading(each), "memory", "MB")
        yield Row(
            f"memory-{name}", titles[name], memory, target=1000 if name == "100k" else None, at_most=True
        )
    for name, each in sets.items():
        for flows in FLOW_COUNTS:
            title, ours = f"{titles[name]}, {flows:,} flows, against none", Daemon(Looped(flows), each)
            yield versus(
                f"established-{name}-{abbreviate(flows)}", title, ours, standard_daemon(flows, 0), 0.9
            )


def control() -> Iterator[Row]:
    small = Daemon(Synthetic(1000), Rules(10))
    large = Daemon(Synthetic(10**6), Rules(100_000), groups=(agents(count=256),))
    for size, title, daemon in (
        ("small", "10 rules, 4 sensors, 1k flows", small),
        ("large", "100k rules, 256 sensors, 1M flows", large),
    ):
        for name in ("start", *COMMANDS, "metrics"):
            yield Row(f"{size}-{name}", f"{name}: {title}", Figure(Control(daemon), name, "ms"))


def _features() -> Iterator[Row]:
    for flows in FLOW_COUNTS:
        plain = standard_daemon(flows)
        tagged, tunnelled = (
            replace(plain, source=Looped(flows, RULES, shape)) for shape in ("qinq", "vxlan")
        )
        for name, base, option in (
            ("balanced", plain, "--placement=balanced"),
            ("key-flow", plain, "--key=flow"),
            ("snaplen", plain, "--snaplen=128"),
            ("strip-vlan", tagged, "--strip-vlan"),
            ("decap", tunnelled, "--decap"),
            ("shunt-never", plain, "--shunt-after=1000000000"),
        ):
            yield versus(
                f"{name}-{abbreviate(flows)}",
                f"{option}, against without",
                replace(base, options=(option,)),
                base,
            )
        shunting = replace(plain, options=("--shunt-after=4",), expected_drops=("shunted",), forwards=0)
        yield versus(
            f"shunt-all-{abbreviate(flows)}", "every connection shunted", shunting, plain, same_share=False
        )
        for name, base, line in (
            ("vlan", tagged, "drop vlan 30"),
            ("bpf", plain, 'drop bpf "udp and len > 1200"'),
        ):
            ours = replace(base, rules=Rules(RULES, first=line))
            yield versus(f"rule-{name}-{abbreviate(flows)}", f"{line}, against without", ours, base)
    realistic, steady = (
        Daemon(Synthetic(100_000, mix, IMIX), SYNTHETIC_RULES) for mix in ("realistic", "uniform")
    )
    balanced = replace(realistic, options=("--placement=balanced",))
    yield versus("realistic", "connections that come and go, against endless ones", realistic, steady)
    yield versus(
        "realistic-balanced", "the same with --placement=balanced, against without", balanced, realistic
    )


def features() -> Iterator[Row]:
    return (replace(row, target=FEATURE_TARGETS.get(row.name)) for row in _features())


def sensors() -> Iterator[Row]:
    for kind in SENSORS:
        for size in (64, 1518):
            yield Row(
                f"sensor-{kind}-{size}", f"{kind}, {size} bytes", Figure(Delivery(kind, size), "delivered")
            )


def sizes() -> Iterator[Row]:
    for size in (64, 128, 256, 512, 1024, 1518):
        light, slow = Delivery("ring", size), Delivery("ring", size, "1us")
        yield Row(f"size-{size}-light", "read by a light sensor", Figure(light, "delivered"))
        yield Row(f"size-{size}-bits", "the same", Figure(light, "delivered", "Gbit/s", size * 8 / 1000))
        yield Row(f"size-{size}-slow", "read by a sensor that takes 1 us", Figure(slow, "delivered"))
        yield Row(f"size-{size}-shedding", "taken in by the daemon meanwhile", Figure(slow))


def host() -> Iterator[Row]:
    million = Daemon(Synthetic(10**6), SYNTHETIC_RULES, ("--flows=1050000",))
    for daemon in (*map(standard_daemon, FLOW_COUNTS), million):
        flows = abbreviate(daemon.source.flows)
        small, unpinned = (
            replace(daemon, eal=("--no-huge", "-m", "1024")),
            replace(daemon, placement=f"(0,1)@{BOTH_CPUS}"),
        )
        yield versus(f"pages-{flows}", f"4 KB pages, against hugepages, {flows} flows", small, daemon)
        yield versus(f"unpinned-{flows}", f"unpinned, against pinned, {flows} flows", unpinned, daemon)


def cycles() -> Iterator[Row]:
    gigahertz = float(re.findall(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[0]) / 1000
    lifelike = Daemon(Synthetic(100_000, "realistic", IMIX), SYNTHETIC_RULES)
    for name, daemon, mean_size in (
        ("64", Daemon(Looped(100_000, RULES), Rules(RULES)), 64),
        ("imix", Daemon(Looped(100_000, RULES, size=IMIX), Rules(RULES)), mean(IMIX_SIZES)),
        ("lifelike", lifelike, mean(IMIX_SIZES)),
        ("churn", Daemon(Synthetic(1, "churn"), SYNTHETIC_RULES), 64),
    ):
        costs = [Figure(Stages(daemon), stage, "ns") for stage in STAGES]
        if isinstance(daemon.source, Looped):  # The other source has only one queue.
            two = replace(daemon, source=replace(daemon.source, queues=2), placement=TWO_WORKERS)
            costs.append(Figure(two, "parallel", "ns"))
        yield crossing_row(f"cycles-{name}", Stages(daemon))
        for cost in costs:
            title = f"a packet in {cost.key}, at {gigahertz:.2f} GHz"
            yield Row(f"cycles-{name}-{cost.key}", title, replace(cost, unit="cycles", factor=gigahertz))
        for gbits in (10, 40, 100):
            per_nanosecond = gbits / 8 / (mean_size + PREAMBLE_AND_GAP)
            for cost in costs:
                title = f"projection: {cost.key} at {gbits} Gbit/s"
                yield Row(
                    f"cores-{name}-{gbits}-{cost.key}",
                    title,
                    replace(cost, unit="cores", factor=per_nanosecond),
                )


def idle() -> Iterator[Row]:
    for mode, placement, roles in (
        ("parallel", PINNED, ["parallel"]),
        ("pipeline", f"(0-3)@{BOTH_CPUS}", [*STAGES]),
    ):
        for role in (*roles, "control"):
            yield Row(
                f"idle-{mode}-{role}", "--idle sleep, no traffic", Figure(Idle(placement), role, "% of a CPU")
            )
        title = f"lost of {BURST_FRAMES:,} at {BURST_RATE}, after the silence"
        yield Row(f"burst-{mode}", title, Figure(Idle(placement), "lost", "frames"), target=0, at_most=True)


def endurance() -> Iterator[Row]:
    run = Endurance()
    yield Row("endurance-offered", "1,500-byte frames", Figure(run, "offered", "Gbit/s"))
    yield Row("endurance-loss", "lost in all", Figure(run, "loss", "%"), target=LOSS_TARGET, at_most=True)
    yield Row("endurance-port", "at the full input port", Figure(run, "port", "%"))
    yield Row("endurance-daemon", "in the daemon, for the reasons printed above", Figure(run, "daemon", "%"))
    yield Row("endurance-gap", "the longest time between two reads of the port", Figure(run, "gap", "ms"))
    yield Row("endurance-preempted", "other threads had the lcore's CPU", Figure(run, "preempted", "ms"))
    yield Row("endurance-stolen", "the hypervisor had it", Figure(run, "stolen", "ms"))


def highest() -> Iterator[Row]:
    yield Row(
        "highest", "the highest rate that holds in short trials", Figure(Highest(), "highest", "Gbit/s")
    )


def alerts() -> Iterator[Row]:
    for suffix, syn_flood in (("", False), ("-flood", True)):
        for queue, shedding in (("shedding", True), ("tail-drop", False)):
            name, run = f"alerts-{queue}{suffix}", Alerts(shedding, syn_flood)
            title = f"alerts that fired, of {CONNECTIONS:,}: {run.label}{', in a SYN flood' * syn_flood}"
            yield Row(f"{name}-fired", title, Figure(run, "fired", "%"))
            yield Row(f"{name}-offered", "offered meanwhile", Figure(run, "offered", "frames/s"))
            yield Row(f"{name}-read", "read by Suricata meanwhile", Figure(run, "read", "frames/s"))


def spread() -> Iterator[Row]:
    for name, option in (
        ("hash", "--placement=hash"),
        ("balanced", "--placement=balanced"),
        ("shunt", "--shunt-after=1000"),
    ):
        for key in ("median", "least", "most"):
            title = f"the busiest sensor with {option}, {key} of {SPREAD_SEEDS} seeds"
            yield Row(f"spread-{name}-{key}", title, Figure(Spread(option), key, "times the mean"))


def failover() -> Iterator[Row]:
    for name, title, run in (
        ("agent-killed", "the agent is killed", Failover("agent", SIGKILL)),
        ("agent-stopped", "the agent is stopped with SIGTERM", Failover("agent", SIGTERM)),
        ("suricata-killed", "its Suricata is killed", Failover("suricata", SIGKILL)),
    ):
        yield Row(f"failover-{name}", title, Figure(run, "gap", "ms"))


ALL = (
    rules,
    control,
    features,
    shunts,
    sensors,
    sizes,
    feeds,
    history,
    inputs,
    host,
    cycles,
    idle,
    endurance,
    highest,
    alerts,
    spread,
    failover,
)
