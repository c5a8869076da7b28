"""The rule "shunt encrypted" on the traffic of real clients and servers, checked by what real sensors log."""

import json
import random
from typing import NamedTuple

import pytest

from lab import Lab, af_packet, drops, frames, missing_privilege, pcap, real_traffic, sensor_logs
from splitting import OUTSIDER, OWN, Split, gre
from wiring import mac

pytestmark = pytest.mark.needs(*real_traffic.PROGRAMS)

RULE = "shunt encrypted\n"
LONG, SHORT = 1_200_000, 40_000


class Traffic(NamedTuple):
    frames: list
    # By name. Those of long encrypted transfers start with "long", and of cleartext with "clear".
    servers: dict

    def of(self, name, among=None):
        address = frames.address(self.servers[name])
        among = self.frames if among is None else among
        return [frame for frame in among if address in (frame[26:30], frame[30:34])]


def record_tls(recording, servers):
    certificate = ("-cert", recording.certificate, "-key", recording.key)
    for version in ("-tls1_2", "-tls1_3"):
        session = recording.lab.path("session")
        servers[f"long{version}"] = server = recording.tls_server(version)
        assert "\nNew, TLS" in recording.tls_client(server, LONG, "-sess_out", session)
        assert "\nReused, TLS" in recording.tls_client(server, LONG, "-sess_in", session)
        servers[f"client-certificate{version}"] = server = recording.tls_server(version, "-Verify", 1)
        recording.tls_client(server, SHORT, *certificate)
    servers["retried-hello"] = server = recording.tls_server("-groups", "P-384")
    recording.tls_client(server, SHORT, "-groups", "X25519:P-384")
    servers["split-hello"] = server = recording.tls_server()
    recording.tls_client(server, SHORT, "-alpn", ",".join(letter * 200 for letter in "abcdefgh"))
    servers["long-curl"] = server = recording.tls_server(port=5000)
    recording.curl("https", server, 5000, LONG)
    null = ("-tls1_2", "-cipher", "NULL-SHA256:@SECLEVEL=0")
    servers["clear-null-cipher"] = server = recording.tls_server(*null)
    recording.tls_client(server, SHORT, *null)


def record_ssh(recording, servers):
    # Zeek 6 finds this server's answer to a login only with a block cipher and no post-quantum exchange.
    older = ("-caes128-ctr", "-oKexAlgorithms=curve25519-sha256")
    key, refused = recording.ssh_key(), [recording.ssh_key(), recording.ssh_key()]
    servers["long-ssh-download"] = server = recording.ssh_server(key)
    recording.ssh_client(server, [*refused, key], f"head -c {LONG} /dev/zero", *older)
    servers["long-ssh-upload"] = server = recording.ssh_server(key, port=2222)
    recording.ssh_client(server, [key], "wc -c", *older, upload=LONG, port=2222)
    # On Debian 13 the programs agree on a post-quantum exchange, whose messages are far longer.
    servers["long-ssh-defaults"] = server = recording.ssh_server(key)
    recording.ssh_client(server, [key], f"head -c {LONG} /dev/zero")


@pytest.fixture(scope="module")
def traffic():
    if reason := missing_privilege():
        pytest.skip(reason)
    with Lab() as lab:
        recording, servers = real_traffic.Recording(lab), {}
        record_tls(recording, servers)
        record_ssh(recording, servers)
        servers["long-quic"] = server = recording.quic_server()
        recording.quic_client(server, LONG)
        servers["quic-retry"] = server = recording.quic_server("--validate-addr")
        recording.quic_client(server, SHORT)
        servers["clear-http"] = server = recording.http_server(443)
        recording.curl("http", server, 443, 200_000)
        return Traffic([*real_traffic.dns_lookup("10.0.0.1"), *recording.finish()], servers)


def size(some):
    return sum(map(len, some))


def split(folder, sent, rules=RULE):
    return Split(folder, sent, count=1, rules=rules)


def test_ciphertext_goes_and_cleartext_stays(tmp_path, traffic):
    done = split(tmp_path, traffic.frames)
    for name in traffic.servers:
        sent, kept = traffic.of(name), traffic.of(name, done.frames)
        if name.startswith("clear"):
            assert kept == sent
            assert real_traffic.TEXT in b"".join(kept), name
        elif name.startswith("long"):
            assert size(sent) > LONG
            assert size(kept) < 0.05 * size(sent), name
        else:
            assert size(kept) < size(sent) - SHORT / 2, name
    [row] = [line for line in done.report.splitlines() if line.startswith("dropped: shunted")]
    assert int(row.split()[-1]) == size(traffic.frames) - size(done.frames)


def test_only_what_meets_the_rule_first_is_shunted(tmp_path, traffic):
    names = ["long-curl", "long-quic", "long-ssh-upload"]
    sent = [frame for name in names for frame in traffic.of(name)]
    for rules, shunted in {
        "shunt encrypted proto udp\npass\n": ["long-quic"],
        "shunt encrypted port 5000\npass proto udp\nshunt encrypted\n": ["long-curl", "long-ssh-upload"],
        "shunt encrypted vlan 5\n": [],
    }.items():
        kept = split(tmp_path, sent, rules).frames
        assert [name for name in names if traffic.of(name, kept) != traffic.of(name)] == shunted


def test_every_syn_fin_reset_and_long_header_passes(tmp_path, traffic):
    def always_passes(frame):
        if frame[23] == frames.TCP:
            return frame[47] & (frames.SYN | frames.FIN | frames.RST)
        return frames.address("10.0.0.53") not in frame and frame[42] & 0x80

    for rules in (RULE, "shunt after 1\n"):
        kept = split(tmp_path, traffic.frames, rules).frames
        assert len(kept) < len(traffic.frames) / 4
        assert list(filter(always_passes, kept)) == list(filter(always_passes, traffic.frames))


def logs_without_and_with_the_rule(lab, logs, sent):
    done = split(lab.folder, sent)
    assert done.row("dropped: shunted") > len(sent) / 4
    return logs(lab, lab.folder / "in.pcap"), logs(lab, done.paths[0])


@pytest.mark.needs("suricata")
def test_suricata_logs_the_same(plain_lab, traffic):
    whole, shunted = logs_without_and_with_the_rule(plain_lab, sensor_logs.suricata_logs, traffic.frames)
    assert whole.keys() == {"alert", "tls", "quic", "ssh", "http", "dns", "fileinfo"}
    assert len({json.loads(alert)["alert"]["signature_id"] for alert in whole["alert"]}) == len(
        sensor_logs.RULES.splitlines()
    )
    assert shunted == whole


@pytest.mark.needs("zeek")
def test_zeek_logs_the_same(plain_lab, traffic):
    whole, shunted = logs_without_and_with_the_rule(plain_lab, sensor_logs.zeek_logs, traffic.frames)
    assert whole.keys() >= {"ssl", "x509", "ssh", "http", "dns", "files"}
    handshakes = [json.loads(record) for record in whole["ssl"]]
    assert sum(record["resumed"] for record in handshakes) == 2
    assert any("j" in record["ssl_history"] for record in handshakes), "no hello was retried"
    assert any(record.get("client_cert_chain_fps") for record in handshakes)
    logins = {record["id.resp_h"]: record.get("auth_success") for record in map(json.loads, whole["ssh"])}
    assert [logins[traffic.servers[name]] for name in ("long-ssh-download", "long-ssh-upload")] == [
        True,
        True,
    ]
    assert shunted == whole


def test_the_split_hello_spans_two_segments(traffic):
    hello = next(frame for frame in traffic.of("split-hello") if frame[66:68] == b"\x16\x03")
    assert int.from_bytes(hello[69:71], "big") > len(hello) - 71


def disturbed(sent, seed):
    """With a frame in 200 lost, one repeated later, and one late."""
    rng, timed = random.Random(seed), []
    for number, frame in enumerate(sent):
        delays = rng.choices([[0], [], [0, 5.5], [2.5]], [197, 1, 1, 1])[0]
        timed += [(number + delay, frame) for delay in delays]
    return [frame for _, frame in sorted(timed)]


@pytest.mark.needs("suricata")
def test_suricata_logs_the_same_after_loss_and_reordering(plain_lab, traffic):
    sent = disturbed(traffic.frames, seed=1)
    whole, shunted = logs_without_and_with_the_rule(plain_lab, sensor_logs.suricata_logs, sent)
    assert shunted == whole


@pytest.mark.parametrize("name", ["long-tls1_2", "long-tls1_3", "long-ssh-download", "long-quic"])
def test_what_is_in_doubt_passes_whole(tmp_path, traffic, name):
    sent, server = traffic.of(name), frames.address(traffic.servers[name])
    ends = frames.endpoints(sent[0]).connection()
    sent = frames.by_connection(sent)[ends][:400]
    assert len(split(tmp_path, sent).frames) < 100
    assert len(split(tmp_path, [gre(frame, *OWN) for frame in sent]).frames) < 100
    for case, doubtful in {
        "in mid-stream": sent[6:],
        "the client alone": [frame for frame in sent if frame[26:30] != server],
        "the server alone": [frame for frame in sent if frame[26:30] == server],
        "in a foreign tunnel": [gre(frame, *OUTSIDER) for frame in sent],
        "with the handshake in a foreign tunnel": [gre(frame, *OUTSIDER) for frame in sent[:50]] + sent[50:],
        "in fragments": [
            piece for number, frame in enumerate(sent) for piece in frames.fragments(frame, 512, number + 1)
        ],
    }.items():
        assert split(tmp_path, doubtful).frames == doubtful, case


def test_ssh_that_offers_no_cipher_passes_whole(tmp_path, traffic):
    # No SSH program in Debian has the cipher, so it takes the place of another in a real server's offer.
    real = traffic.of("long-ssh-download")[:400]
    sent = [frame.replace(b",aes256-ctr", b",none,other") for frame in real]
    assert sent != real
    assert split(tmp_path, sent).frames == sent


def test_stun_on_the_ports_of_quic_passes(tmp_path, traffic):
    quic = traffic.of("long-quic")[:200]
    client, server = frames.endpoints(quic[0]), traffic.servers["long-quic"]
    # A check that is sent again and again keeps its transaction, which lies where QUIC has its ID.
    body = random.Random(1).randbytes(12) + b"\x80\x22\x01\x04" + random.Random(2).randbytes(260)
    stun = frames.udp(client.source, server, client.sport, 443, b"\x01\x01\x01\x08\x21\x12\xa4\x42" + body)
    done = split(tmp_path, quic + [stun] * 20)
    assert done.row("dropped: shunted") > 150
    assert done.frames.count(stun) == 20


def test_a_new_connection_on_the_ports_of_a_whole_one_is_followed(tmp_path, traffic):
    tls = traffic.of("long-curl")[:300]
    ends = frames.endpoints(tls[0])
    earlier = [frames.tcp(ends.source, ends.target, ends.sport, ends.dport, b"text")] * 200
    assert split(tmp_path, earlier + tls).frames == earlier + split(tmp_path, tls).frames


def test_a_foreign_tunnel_does_not_disturb_the_connection_that_it_imitates(tmp_path, traffic):
    tls = traffic.of("long-curl")[:300]
    forged = [gre(tls[100], *OUTSIDER)] * 200
    kept = split(tmp_path, tls[:150] + forged + tls[150:]).frames
    assert [frame for frame in kept if frame != forged[0]] == split(tmp_path, tls).frames
    assert kept.count(forged[0]) == len(forged)


def test_the_daemon_shunts_for_one_group_and_reports_it(lab, traffic):
    sent = traffic.of("long-curl")[:300] + traffic.of("clear-http")[:100]
    kept = split(lab.folder, sent).frames
    files = {name: lab.path(f"{name}.pcap") for name in ("ids", "flows")}
    groups = {name: {"sensors": f"pcap:{path}"} for name, path in files.items()}
    groups["ids"]["rules"] = str(lab.write("ids.rules", RULE))
    config = lab.write("groups.yaml", json.dumps({"groups": groups}))
    daemon = lab.daemon("-i", 0, "-c", config, ports=[lab.memif()])
    ledger = lab.replay(sent, daemon)

    saved = size(sent) - size(kept)
    assert drops(ledger) == {"ids.shunted": len(sent) - len(kept)}
    assert {name: group["shunted_bytes"] for name, group in ledger["groups"].items()} == {
        "ids": saved,
        "flows": 0,
    }
    assert f"group ids {saved:,} bytes, {100 * saved / size(sent):.1f}%" in daemon.ctl("status")
    [rule] = daemon.request("rules")["rules"]
    assert (rule["action"], rule["hits"]) == ("shunt", len(sent))
    for frame, fate in ((sent[0], "shunted"), (sent[-1], "passed")):
        ends = frames.endpoints(frame)
        rows = daemon.ctl(
            "explain", f"{ends.source}:{ends.sport}", f"{ends.target}:{ends.dport}"
        ).splitlines()
        assert [row.split()[:2] for row in rows[2:4]] == [["ids", fate], ["flows", "passed"]]
    daemon.stop()
    assert (pcap.read(files["ids"]), pcap.read(files["flows"])) == (kept, sent)


def test_an_agent_shunts_too(lab, traffic):
    sent = traffic.of("long-quic")[:200]
    shunted = split(lab.folder, sent).row("dropped: shunted")
    cable = lab.network.cable("agent")
    sensor = f"pcap:{lab.path('agent.pcap')}"
    agent = lab.agent(
        "-i", 0, "-s", sensor, "--rules", lab.write("rules", RULE), ports=[af_packet(cable.far)]
    )
    header = mac(cable.mac) + frames.MACS[6:] + b"\xf1\xf0"
    assert shunted > 150
    assert drops(lab.send(cable.near, [header + frame for frame in sent], agent)) == {
        "default.shunted": shunted
    }
