"""Live connections stay with their sensors over a restart or a crash, wherever the hash puts them now."""

import pytest

from lab import af_packet, frames, sensor, wait_until
from lab.feeds import FeedTcpdump
from wiring import SMALL, Reloadable, await_sensor, crash_and_restart, datagrams, draining

SENSORS = ["tap:a,health=off", "tap:b,health=off"]
OPTIONS = ["-i", 0, *(f"--sensor={sensor}" for sensor in SENSORS), SMALL]


def places(daemon, traffic, group="default"):
    """The sensor that the table has for each frame's connection."""
    answers = [
        daemon.request(
            "explain",
            source=source,
            destination=target,
            source_port=4000,
            destination_port=5000,
            protocol=frames.UDP,
        )
        for source, target in map(frames.hosts, range(len(traffic)))
    ]
    assert all(answer["groups"][group]["sticky"] for answer in answers)
    return [answer["groups"][group]["sensor"] for answer in answers]


def begin_drain(lab, mirror, daemon, state):
    """Returns traffic of connections from before a drain of a, and from after it, and their sensors."""
    traffic = datagrams(200)
    lab.send(mirror.near, traffic[:100] * 5, daemon)
    daemon.ctl("drain", "a")
    lab.send(mirror.near, traffic * 5, daemon)
    before = places(daemon, traffic)
    assert "a" in before[:100]
    assert "a" not in before[100:]
    wait_until((state / "headgate.state.connections").exists, "the connections to be saved")
    return traffic, before


@pytest.mark.parametrize("lcores", [1, 4])
def test_a_draining_sensor_keeps_just_its_connections_over_restarts(lab, mirror, lcores):
    state = lab.path("state")
    daemon = lab.daemon(*OPTIONS, "--state", state, ports=[af_packet(mirror.far)], lcores=lcores)
    traffic, before = begin_drain(lab, mirror, daemon, state)
    crash_and_restart(daemon)
    # Those that are silent still count, so that drain --wait does not return.
    assert sensor(daemon.stats(), "a")["connections"] == before.count("a")
    lab.send(mirror.near, traffic[:50], daemon)
    assert places(daemon, traffic[:50]) == before[:50]
    daemon.stop()
    daemon.start()
    ledger = lab.send(mirror.near, traffic, daemon)
    assert places(daemon, traffic) == before
    assert sensor(ledger, "a")["delivered"] == before.count("a")
    await_sensor(daemon, "a", connections=before.count("a"))
    daemon.ctl("resume", "a")
    daemon.stop()
    daemon.start()
    lab.send(mirror.near, traffic, daemon)
    assert places(daemon, traffic) == before


@pytest.mark.needs("tcpdump")
@pytest.mark.parametrize(("order", "early"), [("ab", True), ("ba", True), ("ba", False)])
def test_a_draining_feed_gets_its_connections_back_in_whatever_order_readers_return(
    lab, mirror, order, early
):
    state = lab.path("state")
    options = ["-i", 0, "-s", "feed:a", "-s", "feed:b", SMALL, "--state", state]
    daemon = lab.daemon(*options, ports=[af_packet(mirror.far)])
    readers = [FeedTcpdump(lab, daemon.control, name) for name in order]
    traffic, before = begin_drain(lab, mirror, daemon, state)
    for reader in readers:
        reader.process.kill()
    crash_and_restart(daemon)
    for name in order:
        if early or name == order[1]:
            lab.send(mirror.near, traffic, daemon, read=False)
        FeedTcpdump(lab, daemon.control, name)
        daemon.wait_for_state("draining" if name == "a" else "up", name)
    lab.send(mirror.near, traffic, daemon)
    assert places(daemon, traffic) == before


@pytest.mark.parametrize("length", [0, 20, 60, -3])
def test_a_damaged_list_of_connections_stops_no_start(lab, mirror, length):
    state = lab.path("state")
    daemon = lab.daemon(*OPTIONS, "--state", state, ports=[af_packet(mirror.far)])
    begin_drain(lab, mirror, daemon, state)
    daemon.stop()
    file = state / "headgate.state.connections"
    file.write_bytes(file.read_bytes()[:length])
    assert f"cannot use {file}" in daemon.start().output()
    assert draining(daemon) == ["a"]


def test_the_list_of_connections_moves_with_the_state(lab, mirror):
    first, second = lab.folder / "first", lab.folder / "second"
    config = lab.write("state.yaml", f"state: {first}")
    daemon = lab.daemon(*OPTIONS, "-c", config, ports=[af_packet(mirror.far)])
    traffic, before = begin_drain(lab, mirror, daemon, first)
    config.write_text(f"state: {second}")
    daemon.ctl("reload")
    wait_until((second / "headgate.state.connections").exists, "the connections to be saved")
    assert not [*first.glob("*.connections*")]
    crash_and_restart(daemon)
    lab.send(mirror.near, traffic, daemon)
    assert places(daemon, traffic) == before


def stop_and_start(daemon):
    daemon.stop()
    daemon.start()


@pytest.mark.parametrize("restart", [crash_and_restart, stop_and_start])
@pytest.mark.parametrize(
    "changed",
    [[*SENSORS, "tap:c,health=off"], [SENSORS[0], SENSORS[1] + ",weight=9"]],
    ids=["added", "weight"],
)
def test_connections_from_before_a_reload_stay_over_restarts(lab, mirror, changed, restart):
    state, traffic = lab.path("state"), datagrams(200)
    site = Reloadable(lab, SENSORS, "-i", 0, "--state", state, ports=[af_packet(mirror.far)], lcores=4)
    daemon, file = site.daemon, state / "headgate.state.connections"
    lab.send(mirror.near, traffic[:100], daemon)
    site.reload(changed)
    wait_until(file.exists, "the connections to be saved")
    lab.send(mirror.near, traffic, daemon)
    before = places(daemon, traffic)
    for sent in (traffic[:50], [], traffic):
        restart(daemon)
        lab.send(mirror.near, sent, daemon)
    assert places(daemon, traffic) == before

    daemon.stop()
    file.unlink()
    daemon.start()
    lab.send(mirror.near, traffic, daemon)
    by_hash = places(daemon, traffic)
    assert by_hash[:100] != before[:100]
    assert by_hash[100:] == before[100:]
    daemon.stop()
    assert not file.exists()


def test_connections_that_began_on_a_stand_in_stay_there_if_the_restart_mends_their_sensor(lab, mirror):
    tools = [lab.network.cable(name) for name in "ab"]
    options = ["-i", mirror.far, *(f"--sensor=port:{tool.far},name={tool.far}" for tool in tools), SMALL]
    daemon = lab.daemon(*options, "--state", lab.folder, ports=[])
    traffic, file = datagrams(100), lab.folder / "headgate.state.connections"
    lab.send(mirror.near, datagrams(20, first=100), daemon)
    lab.network.ip(f"link set {tools[1].near} down")
    daemon.wait_for_state("down", tools[1].far)
    wait_until(file.exists, "the connections to be saved")
    lab.send(mirror.near, traffic, daemon)
    daemon.stop()
    lab.network.ip(f"link set {tools[1].near} up")
    daemon.start()
    daemon.wait_for_state("up")
    lab.send(mirror.near, traffic, daemon)
    assert set(places(daemon, traffic)) == {tools[0].far}


def test_balanced_placement_outlasts_a_restart_in_each_group(lab, mirror):
    more = [f"--sensor=tap:{name},health=off,group=other" for name in "cde"]
    daemon = lab.daemon(*OPTIONS, *more, "--placement=balanced", ports=[af_packet(mirror.far)])
    traffic = datagrams(100)
    lab.send(mirror.near, traffic, daemon)
    before = [places(daemon, traffic, group) for group in ("default", "other")]
    stop_and_start(daemon)
    lab.send(mirror.near, traffic[::-1], daemon)
    assert [places(daemon, traffic, group) for group in ("default", "other")] == before

    # A pair of hosts keeps its sensor for its new connections too.
    again = [frames.udp(*frames.hosts(number), 4001, 5000) for number in range(len(traffic))]
    assert sensor(lab.send(mirror.near, again, daemon), "a")["delivered"] == 2 * before[0].count("a")


@pytest.mark.needs("tcpdump")
def test_a_reader_that_does_not_come_back_in_time_inherits_nothing(lab, mirror):
    state, traffic = lab.path("state"), datagrams(100)
    options = ["-i", 0, "-s", "feed:a", "-s", "feed:b", SMALL, "--state", state]
    daemon = lab.daemon(*options, ports=[af_packet(mirror.far)])
    readers = [FeedTcpdump(lab, daemon.control, name) for name in "ab"]
    daemon.wait_for_state("up", "a", "b")
    lab.send(mirror.near, traffic, daemon)
    by_hash = places(daemon, traffic)
    readers[1].process.kill()
    daemon.wait_for_state("down", "b")
    lab.send(mirror.near, traffic, daemon)
    stop_and_start(daemon)
    await_sensor(daemon, "a", connections=len(traffic))

    daemon.process.kill()
    readers[0].process.kill()
    daemon.start()
    await_sensor(daemon, "a", connections=0)
    for name in "ab":
        FeedTcpdump(lab, daemon.control, name)
    daemon.wait_for_state("up", "a", "b")
    lab.send(mirror.near, traffic, daemon)
    assert places(daemon, traffic) == by_hash
