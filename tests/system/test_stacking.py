"""Several daemons and agents on one switch."""

import pytest

from lab import Cluster, af_packet, drops, frames, pcap
from lab.survey import Survey
from wiring import SMALL, await_sensor, datagrams, total


def test_two_daemons_agree_and_never_wrap_each_others_frames(lab):
    cluster = Cluster(lab)
    mirror, uplink = lab.network.cable("mirror2"), lab.network.cable("uplink2", 1500, cluster.bridge)
    # Each daemon sees one direction.
    survey = Survey(lab, [cluster.mirror.near, mirror.near])
    for number in range(3):
        cluster.add_agent("-s", survey.sensor(f"agent{number}"), SMALL)
    first = cluster.start(SMALL)

    # The second has other names in another order, and a third input that mirrors the whole switch.
    span = lab.network.cable("span", 1500, cluster.bridge)
    for cable in cluster.cables:
        lab.network.run("bridge", "fdb", "del", cable.mac, "dev", cable.near, "master")
        lab.network.run("bridge", "link", "set", "dev", cable.near, "learning", "off")
    lab.network.ip(f"link set dev {cluster.bridge} type bridge ageing_time 0")
    sensors = [f"--sensor=agent:{cable.mac}" for cable in reversed(cluster.cables)]
    ports = [af_packet(cable.far) for cable in (mirror, uplink, span)]
    second = lab.daemon("-i", 0, "-i", 2, "-o", 1, *sensors, SMALL, ports=ports, lcores=3)

    places = survey.ask(range(300))
    assert len(set(places.values())) == 3
    for daemon in (first, second):
        ledger = daemon.wait_for(lambda now: total(now, "arrived") == 300, "the agents' counts")
        assert (total(ledger, "sent"), total(ledger, "lost")) == (300, 0)
    second.wait_for(lambda now: now["dropped"]["loop"] >= 600, "the wrapped frames to come back")

    # The switch flooded every frame to every agent, and the survey saw each just once.
    for number, agent in enumerate(cluster.agents):
        own = 2 * [*places.values()].count(f"agent{number}")
        ledger = agent.wait_for(
            lambda now, own=own: now["dropped"]["foreign"] >= 600 - own, "the others' frames"
        )
        assert total(ledger, "delivered") == own


def test_pieces_from_two_daemons_do_not_mix(lab):
    cluster = Cluster(lab)
    capture = lab.path("agent.pcap")
    agent = cluster.add_agent("-s", f"pcap:{capture}", SMALL)
    daemons, traffic = [], []
    for number in range(2):
        uplink = lab.network.cable(f"stack{number}", 1500, cluster.bridge)
        options = ["-i", 0, "-o", 1, "-s", f"agent:{cluster.cables[0].mac},name=a", SMALL]
        daemons.append(lab.daemon(*options, ports=[lab.memif(number), af_packet(uplink.far)], lcores=2))
        traffic.append(datagrams(300, 300 * number, size=4000))
    for number, share in enumerate(traffic):
        lab.generator("--replay", pcap.write(lab.path("in.pcap"), share), "--rate=1kpps", memif=number)
    for daemon in daemons:
        await_sensor(daemon, "a", arrived=300)
    assert not drops(agent.rest(600))
    assert sorted(pcap.read(capture)) == sorted(traffic[0] + traffic[1])


def clients_of_servers():
    """Twenty servers in 172.16.0.0/12, each with ten clients."""
    return [
        frames.udp(f"10.0.{server}.{client}", f"172.16.0.{server}", 4000, 5000)
        for server in range(1, 21)
        for client in range(1, 11)
    ]


@pytest.mark.parametrize(
    ("own", "together"), [([], True), (["--key=pair"], False), (["--home=10.0.0.0/8"], False)]
)
def test_an_agent_adopts_the_key_and_home_that_it_was_not_given(lab, own, together):
    cluster = Cluster(lab)
    captures = [lab.path("agent.pcap") for _ in range(2)]
    agent = cluster.add_agent(*(f"--sensor=pcap:{path}" for path in captures), *own, SMALL)
    cluster.start("--key=home", "--home=172.16.0.0/12", SMALL)
    agent.process.wait_for_output("probes")
    agent.stats()
    cluster.send(clients_of_servers())
    one, other = ({frames.endpoints(frame).target for frame in pcap.read(path)} for path in captures)
    assert one
    assert other
    assert one.isdisjoint(other) == together


@pytest.mark.parametrize(("tunnels", "sensors_used"), [("inner", 2), ("outer", 1)])
def test_an_agent_adopts_whether_tunnels_are_looked_into(lab, tunnels, sensors_used):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-s", "tap:one,health=off", "-s", "tap:other,health=off", SMALL)
    cluster.start("--tunnels", tunnels, SMALL)
    agent.process.wait_for_output("probes")
    agent.stats()
    cluster.send([frames.vxlan(frame, "192.168.0.1", "192.168.0.2") for frame in datagrams(50)])
    assert sum(entry["delivered"] > 0 for entry in agent.stats()["sensors"]) == sensors_used
