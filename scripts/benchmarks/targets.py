"""The main table: every path that has a target."""

from collections.abc import Iterator
from dataclasses import replace

from .captures import IMIX, TUNNELS
from .daemon import Daemon, agents
from .files import Split, Tcpdump
from .handoff import Agent, BareRing
from .ovs import Ovs
from .peers import L3fwd, Testpmd
from .rows import CROSSING, Figure, Row, Runner, abbreviate, versus
from .rules import Rules
from .sources import Looped, Synthetic
from .stages import STAGES, Stages
from .testbed import BOTH_CPUS, PINNED, TWO_WORKERS
from .workers import IntoRings

RULES = 10_000
# Synthetic traffic is not built to match the rules, so two wide rules make sure that some is dropped.
SYNTHETIC_RULES = Rules(RULES, wide=True)


def standard_daemon(flows: int, rules: int = RULES) -> Daemon:
    return Daemon(Looped(flows, rules), Rules(rules), forwards=None if rules else 1)


def crossing_row(name: str, runner: Runner) -> Row:
    return Row(f"{name}-crossing", "a cache line between the CPUs meanwhile", Figure(runner, CROSSING, "ns"))


def _race() -> Iterator[Row]:
    for rules, target in ((RULES, 2), (1000, 1.6), (0, 0.5)):
        for flows, times_ovs in ((1000, 4), (100_000, 10)):
            ours, source = standard_daemon(flows, rules), Looped(flows, rules)
            name, title = f"race-{abbreviate(rules)}-{abbreviate(flows)}", f"{rules:,} rules, {flows:,} flows"
            yield versus(name, title, ours, L3fwd(source, ours.rules) if rules else Testpmd(source), target)
            if rules == RULES:
                yield versus(f"ovs-{abbreviate(flows)}", title, ours, Ovs(source, ours.rules), times_ovs)


def _churn() -> Iterator[Row]:
    source = Synthetic(1, "churn")
    yield versus(
        "churn",
        "every packet a new connection",
        Daemon(source, SYNTHETIC_RULES),
        L3fwd(source, SYNTHETIC_RULES),
        0.8,
    )
    yield Row("churn-source", "its source alone, under testpmd", Figure(Testpmd(source)))


def _lifelike() -> Iterator[Row]:
    source = Synthetic(100_000, "realistic", IMIX)
    ours, peer = Daemon(source, SYNTHETIC_RULES), L3fwd(source, SYNTHETIC_RULES)
    yield versus("lifelike", "100,000 connections that come and go, IMIX", ours, peer, 1.6)
    options = "--dedup=10ms", "--placement=balanced", "--strip-vlan", "--shunt-after=1000"
    everything = replace(ours, options=options, expected_drops=("shunted", "duplicate"))
    title = "the same with dedup, balanced, strip-vlan and shunt-after"
    yield versus("everything", title, everything, peer, 0.8, same_share=False)


def _workers(flows: int) -> Iterator[Row]:
    one = standard_daemon(flows)
    behind_one_queue = replace(one, placement=TWO_WORKERS)
    spread = Looped(flows, RULES, queues=2)
    two = replace(behind_one_queue, source=spread)
    yield versus("workers-2", "two workers with a queue each", two, L3fwd(spread, one.rules), 2)
    yield versus("one-queue-2", "two workers behind one queue, against one", behind_one_queue, one, 1)
    yield crossing_row("one-queue-2", behind_one_queue)
    rings = IntoRings(spread, one.rules, TWO_WORKERS), IntoRings(Looped(flows, RULES), one.rules, PINNED)
    yield versus("rings-2", "two workers into eight rings, against one", *rings, 1.6, same_share=False)
    yield crossing_row("rings-2", rings[0])


def _shapes(flows: int) -> Iterator[Row]:
    plain, source = standard_daemon(flows), Looped(flows, RULES)
    ipv6 = Daemon(replace(source, shape="ipv6"), Rules(RULES, ipv6=True))
    yield versus("ipv6", "IPv6, with IPv6 rules", ipv6, plain, 0.75)
    yield versus("vlans", "two VLAN tags", replace(plain, source=replace(source, shape="qinq")), plain, 0.75)
    yield versus("imix", "IMIX", replace(plain, source=replace(source, size=IMIX)), plain, 0.6)
    for shape in TUNNELS:
        own = replace(plain, source=replace(source, shape=shape))
        foreign = replace(plain, source=replace(source, shape=shape, foreign=True), forwards=1)
        yield versus(f"{shape}-own", f"{shape.upper()}, the site's own", own, plain, 0.5)
        yield versus(f"{shape}-foreign", f"{shape.upper()}, foreign", foreign, plain, 0.5, same_share=False)
    yield versus("groups", "two groups", replace(plain, groups=(agents(0), agents(1))), plain, 0.6)


def _dedup(flows: int) -> Iterator[Row]:
    plain = Daemon(Synthetic(flows), SYNTHETIC_RULES)
    unique = replace(plain, options=("--dedup=10ms",))
    yield versus("dedup-none", "--dedup 10ms, no copies", unique, plain, 0.5)
    source = Synthetic(flows, copy_period=5)
    copies = replace(unique, source=source, rules=Rules(0), expected_drops=("duplicate",), forwards=0.8)
    keeping = Daemon(source, Rules(0), forwards=1)
    yield versus(
        "dedup-fifth", "--dedup 10ms, a fifth copies, no rules", copies, keeping, 0.5, same_share=False
    )


def _tables() -> Iterator[Row]:
    base = Daemon(Synthetic(100_000), SYNTHETIC_RULES)
    for flows, target in ((10**6, 0.6), (10**7, 0.4)):
        ours = Daemon(Synthetic(flows), SYNTHETIC_RULES, (f"--flows={flows + flows // 20}",))
        yield versus(
            f"live-{abbreviate(flows)}",
            f"{abbreviate(flows)} live connections, against 100k",
            ours,
            base,
            target,
        )
    yield Row("live-source", "their source alone, under testpmd", Figure(Testpmd(base.source)))


def _pipeline(flows: int) -> Iterator[Row]:
    parallel = standard_daemon(flows)
    shared = replace(parallel, placement=f"(0-3)@{BOTH_CPUS}")
    yield versus("pipeline", "three stages on two CPUs, against parallel", shared, parallel, 0.2)
    whole, stages = Figure(parallel, "parallel", "ns"), Stages(parallel)
    for stage, target in (dict.fromkeys(STAGES, 1.0) | {"sum": 1.5}).items():
        title = f"a packet in {stage if stage in STAGES else 'all three'}, against all of parallel"
        cost = Figure(stages, stage, "ns")
        yield Row(f"stage-{stage}", title, cost, whole, target, at_most=True, same_share=True)
    yield crossing_row("stage", stages)
    yield Row("stage-bare-ring", "the same source, and one bare ring", Figure(BareRing(Looped(flows, RULES))))


def rows(flows: int) -> Iterator[Row]:
    yield from _race()
    yield from _churn()
    yield from _lifelike()
    yield from _workers(flows)
    yield from _shapes(flows)
    yield from _dedup(flows)
    yield from _tables()
    wrapped = Looped(1000, shape="wrapped")
    yield versus("agent", "unwrap, spread and lend", Agent(wrapped), BareRing(wrapped), same_share=False)
    yield from _pipeline(flows)
    yield Row("split", "1 GB, four ways", Figure(Split(), unit="MB/s"), Figure(Tcpdump(), unit="MB/s"), 1)
