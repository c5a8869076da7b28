"""Groups: each has its own copy, rules, key and output, and none waits for another."""

import json

from lab import Counter, af_packet, drops, frames, pcap, sensor
from rings import assert_whole
from wiring import SMALL, datagrams


def test_groups_have_their_own_rules_keys_and_outputs(lab, mode):
    mirror, *uplinks = (lab.network.cable(name) for name in ("mirror", "up1", "up2"))
    captures = [lab.path("group.pcap") for _ in range(6)]
    remote = []
    for number, uplink in enumerate(uplinks):
        sensors = ["-s", f"pcap:{captures[number]}", SMALL]
        agent = lab.agent("-i", 0, *sensors, ports=[af_packet(uplink.near)])
        remote.append((agent, f"agent:{agent.stats()['inputs'][0]['mac']},output={number + 1}"))
    groups = {
        "web": {"rules": str(lab.write("web.rules", "pass port 80\ndrop")), "sensors": remote[0][1]},
        "all": {"sensors": remote[1][1]},
        "flows": {"key": "flow", "sensors": [f"pcap:{path}" for path in captures[2:4]]},
        "hosts": {"key": "home", "sensors": [f"pcap:{path}" for path in captures[4:]]},
    }
    config = lab.write("groups.yaml", json.dumps({"groups": groups, "home": "10.0.0.0/8"}))
    options = ["-c", config, "--rules", lab.write("top.rules", "drop port 873"), "--mode", mode, SMALL]
    ports = [af_packet(cable.far) for cable in (mirror, *uplinks)]
    daemon = lab.daemon("-i", 0, "-o", 1, "-o", 2, *options, ports=ports, lcores=4)

    traffic = frames.interleave(
        frames.conversation(f"10.0.0.{client}", f"172.16.0.{server}", 4000, port)
        for client in range(1, 21)
        for server in range(1, 4)
        for port in (80, 443, 873)
    )

    def on(*ports):
        return [frame for frame in traffic if min(frames.endpoints(frame)[2:4]) in ports]

    assert drops(lab.send(mirror.near, traffic, daemon)) == {"rule": 600, "web.rule": 600}
    remote[0][0].rest(600)
    remote[1][0].rest(1200)
    web, everything, *local = map(pcap.read, captures)
    assert_whole([web], on(80))
    for shares in ([everything], local[:2], local[2:]):
        assert_whole(shares, on(80, 443))

    def keys(share, width):
        return {frames.endpoints(frame).connection()[:width] for frame in share}

    assert keys(local[0], 2) & keys(local[1], 2)
    assert not keys(local[2], 1) & keys(local[3], 1)


def test_slow_and_stuck_sensors_cost_the_others_nothing(lab, mode):
    mirror = lab.network.cable("mirror")
    beside, apart = lab.path("beside.pcap"), lab.path("apart.pcap")
    groups = {
        "stuck": {"sensors": "ring:stuck"},
        "mixed": {"sensors": ["ring:slow", f"pcap:{beside},name=beside"]},
        "apart": {"sensors": f"pcap:{apart}"},
    }
    config = lab.write("groups.yaml", json.dumps({"groups": groups}))
    options = ["-i", 0, "-c", config, "--mode", mode, "--buffers=36000", SMALL]
    daemon = lab.daemon(*options, ports=[af_packet(mirror.far)], lcores=3)
    Counter(daemon, "slow", options=["--burn=2ms"])
    traffic = datagrams(100) * 300
    ledger = lab.send(mirror.near, traffic, daemon, read=False, window=1000)

    for name in ("stuck", "slow"):
        assert any(sensor(ledger, name)["dropped"].values())
    assert not any(sensor(ledger, "beside")["dropped"].values())
    assert_whole([pcap.read(apart)], traffic)
    assert [*map(len, frames.by_connection(pcap.read(beside)).values())].count(300) > 30
