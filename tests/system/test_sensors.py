"""From the mirror port, over a bridge with MTU 1500 and through two agents, to unmodified sensors."""

import pytest

from lab import Cluster, Counter, Ipfixprobe, Suricata, drops, frames, pcap, samples
from rings import assert_whole

CONNECTIONS = 150
TRAFFIC = frames.interleave(samples.leaks(CONNECTIONS))


def deliver(cluster, mode):
    cluster.start("--mode", mode, lcores=3)
    ledger = cluster.send(TRAFFIC)
    assert ledger["received"] == len(TRAFFIC)
    assert not drops(ledger)
    assert not any(drops(agent.stats()) for agent in cluster.agents)


@pytest.mark.needs("suricata")
def test_the_samples_alerts_need_both_directions(plain_lab):
    rules = plain_lab.write("leak.rules", samples.RULES)
    whole = pcap.write(plain_lab.path("all.pcap"), TRAFFIC)
    assert len(Suricata.on_file(plain_lab, whole, rules)) == CONNECTIONS
    for port in ("sport", "dport"):
        half = [frame for frame in TRAFFIC if getattr(frames.endpoints(frame), port) == 80]
        assert not Suricata.on_file(plain_lab, pcap.write(plain_lab.path("half.pcap"), half), rules)


@pytest.mark.needs("suricata")
@pytest.mark.parametrize(("mode", "threads"), [("pipeline", 1), ("parallel", 1), ("parallel", 2)])
def test_two_suricatas_raise_the_alerts_of_one_on_the_file(lab, mode, threads):
    rules = lab.write("leak.rules", samples.RULES)
    expected = Suricata.on_file(lab, pcap.write(lab.path("all.pcap"), TRAFFIC), rules)
    assert len(expected) == CONNECTIONS

    cluster = Cluster(lab)
    agents = [cluster.add_agent("-s", f"suricata:ids,threads={threads}") for _ in range(2)]
    suricatas = [Suricata(agent, "ids", rules) for agent in agents]
    deliver(cluster, mode)
    one, other = (suricata.finish() for suricata in suricatas)
    assert one + other == expected
    assert one
    assert other


@pytest.mark.needs("ipfixprobe")
def test_two_ipfixprobes_export_the_flows_of_one_on_the_file(lab, mode):
    expected = Ipfixprobe.on_file(lab, pcap.write(lab.path("all.pcap"), TRAFFIC))
    assert sum(totals.packets for totals in expected.values()) == len(TRAFFIC)

    cluster = Cluster(lab)
    probes = [Ipfixprobe(cluster.add_agent("-s", f"ring:probe,count={rings}"), "probe") for rings in (2, 3)]
    deliver(cluster, mode)
    one, other = (probe.finish() for probe in probes)
    assert one | other == expected
    for flows in (one, other):
        assert flows
        assert all((protocol, b, a) in flows for protocol, a, b in flows)
    assert not one.keys() & other.keys()


def test_ring_readers_get_whole_connections_byte_for_byte_and_in_order(lab, mode):
    assert {1514, 1518} <= set(map(len, TRAFFIC))
    cluster = Cluster(lab)
    counters = [Counter(cluster.add_agent("-r", "r"), "r", write=True) for _ in range(2)]
    deliver(cluster, mode)
    assert_whole([counter.frames() for counter in counters], TRAFFIC)
