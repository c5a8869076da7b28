"""tap:, vxlan:, port: and pcap: sensors, how many there can be, and a clean stop."""

import signal

import pytest

from lab import Counter, Suricata, af_packet, drops, frames, pcap, program, samples, sensor, wait_until
from lab.disk import small_disk
from lab.stock import SniffingSuricata, Tcpdump
from lab.survey import Survey
from rings import assert_whole
from wiring import SMALL, datagrams, listen, mac, total

TRAFFIC = frames.interleave(samples.leaks(60))
TUNNEL_ENDS = [("192.0.2.9", "192.0.2.1"), ("2001:db8::9", "2001:db8::1")]


@pytest.mark.needs("tcpdump")
def test_tcpdump_on_a_tap_sees_the_whole_of_its_share(lab):
    daemon = lab.daemon("-i", 0, "-s", "tap:one", "-s", "tap:other", SMALL, ports=[lab.memif()])
    dumps = {name: Tcpdump(lab, name) for name in ("one", "other")}
    daemon.wait_for_state("up")
    traffic = TRAFFIC + datagrams(10, 500, size=9174)
    ledger = lab.replay(traffic, daemon)
    assert not drops(ledger)
    assert_whole(
        [dump.frames(sensor(ledger, f"tap:{name}")["delivered"]) for name, dump in dumps.items()], traffic
    )


def test_a_tap_that_is_switched_off_is_down_and_its_loss_is_counted(lab):
    mirror = lab.network.cable("mirror")
    sensors = ["-s", "tap:off,health=off", "-s", "tap:on,health=off"]
    daemon = lab.daemon("-i", 0, *sensors, SMALL, ports=[af_packet(mirror.far)])
    lab.network.ip("link set dev off down")
    assert drops(lab.send(mirror.near, datagrams(100), daemon)).keys() == {"default.send_failed"}
    daemon.process.wait_for_output("sensor off is down")
    lab.network.ip("link set dev off up")
    daemon.wait_for_state("up")
    assert sensor(lab.send(mirror.near, datagrams(100, 100), daemon), "off")["delivered"] > 20


@pytest.mark.needs("suricata")
def test_stock_suricata_sees_the_whole_of_its_share_through_vxlan(lab):
    rules = lab.write("leak.rules", samples.RULES)
    expected = Suricata.on_file(lab, pcap.write(lab.path("all.pcap"), TRAFFIC), rules)
    assert len(expected) == 60
    uplink = lab.network.cable("uplink", 1500)
    suricata = SniffingSuricata(lab, uplink.near, rules)
    sensors = [f"--sensor=vxlan:{far},mac=02:00:00:00:77:01,src={near}" for far, near in TUNNEL_ENDS]
    daemon = lab.daemon("-i", 0, "-o", 1, *sensors, SMALL, ports=[lab.memif(), af_packet(uplink.far)])
    ledger = lab.replay(TRAFFIC, daemon)
    assert all(entry["delivered"] for entry in ledger["sensors"])
    wait_until(lambda: len(suricata.alerts()) >= 60, "the alerts")
    assert suricata.finish() == expected


@pytest.mark.needs("tshark")
@pytest.mark.parametrize(("far", "near"), TUNNEL_ENDS)
def test_vxlan_keeps_to_the_mtu_and_to_the_standard(lab, far, near):
    mirror, uplink = (lab.network.cable(name) for name in ("mirror", "uplink"))
    target = f"vxlan:{far},mac=02:00:00:00:77:01,src={near},vni=70000,mtu=1400"
    daemon = lab.daemon(
        "-i", 0, "-o", 1, "-s", target, SMALL, ports=[af_packet(mirror.far), af_packet(uplink.far)]
    )
    one_pair = [
        frames.udp("10.0.0.1", "10.0.0.2", size, 53, bytes(size)) for size in (*range(1285, 1312), 9174)
    ]
    traffic = [*one_pair, frames.udp("10.0.0.2", "10.0.0.1", 1, 2), *datagrams(20)]

    with listen(lab, uplink.near) as wire:
        lab.send(mirror.near, traffic, daemon)
        sent = [wire.recv(16384)]
        while traffic[-1] not in sent[-1]:
            sent.append(wire.recv(16384))
    assert 1407 < max(map(len, sent)) <= 1414
    assert {frame[:6] for frame in sent} == {mac("02:00:00:00:77:01")}

    version = "ipv6" if ":" in far else "ip"
    fields = [
        f"{version}.src",
        f"{version}.dst",
        "vxlan.vni",
        "udp.checksum.status",
        "udp.srcport",
        "udp.payload",
    ]
    command = [
        "tshark",
        "-r",
        pcap.write(lab.path("sent.pcap"), sent),
        "-Y",
        "vxlan && !(ip.checksum.status == 0)",
    ]
    command += ["-oip.check_checksum:TRUE", "-oudp.check_checksum:TRUE", "-Tfields", "-Eoccurrence=f"]
    output = lab.run(*command, *(f"-e{field}" for field in fields))
    rows = [line.split("\t") for line in output.splitlines() if "\t" in line]
    good, absent = "1", "3"
    assert {tuple(row[:4]) for row in rows} == {(near, far, "70000", good if ":" in far else absent)}
    assert [bytes.fromhex(row[5])[8:] for row in rows] == traffic
    ports = [row[4] for row in rows]
    assert len(set(ports[:-20])) == 1
    assert len(set(ports[-20:])) > 15


def test_ports_get_their_shares_unwrapped(lab, mode):
    cables = [lab.network.cable(name) for name in ("one", "other")]
    options = ["-i", 0, "-s", "port:1", "-s", "port:2", "--mode", mode, SMALL]
    daemon = lab.daemon(*options, ports=[lab.memif(), *(af_packet(cable.far) for cable in cables)], lcores=3)
    traffic = frames.interleave(samples.leaks(200)[::4]) + datagrams(10, 500, size=9174)
    with listen(lab, cables[0].near) as one, listen(lab, cables[1].near) as other:
        counts = [entry["delivered"] for entry in lab.replay(traffic, daemon)["sensors"]]
        shares = [[wire.recv(16384) for _ in range(n)] for wire, n in zip((one, other), counts, strict=True)]
    assert_whole(shares, traffic)


def test_a_port_without_a_link_is_down(lab):
    mirror = lab.network.cable("mirror")
    survey = Survey(lab, [mirror.near])
    sensors = ["-s", "port:1,name=unplugged,group=default", "-s", survey.sensor("other")]
    daemon = lab.daemon("-i", 0, *sensors, SMALL, ports=[af_packet(mirror.far), lab.memif()])
    daemon.wait_for_state("down", "unplugged")
    assert set(survey.ask(range(50)).values()) == {"other"}


def test_a_full_disk_leaves_whole_records_and_holds_up_nobody(lab):
    mirror = lab.network.cable("mirror")
    disk = small_disk(lab, 1 << 20)
    (disk / "ballast").write_bytes(bytes(900 << 10))
    sensors = ["-s", f"pcap:{disk}/full.pcap,name=full", "-s", "tap:other,health=off,group=default"]
    daemon = lab.daemon("-i", 0, *sensors, SMALL, ports=[af_packet(mirror.far)])

    ledger = lab.send(mirror.near, datagrams(1000, size=1000), daemon)
    assert drops(ledger).keys() == {"default.send_failed"}
    assert not any(sensor(ledger, "other")["dropped"].values())
    daemon.process.wait_for_output("sensor full is down: No space left on device")
    written = len(pcap.read(disk / "full.pcap"))
    assert written == sensor(ledger, "full")["delivered"]

    (disk / "ballast").unlink()
    daemon.wait_for_state("up")
    ledger = lab.send(mirror.near, datagrams(200, 1000, size=1000), daemon)
    assert len(pcap.read(disk / "full.pcap")) == sensor(ledger, "full")["delivered"] > written


def test_256_sensors_all_get_traffic_and_257_are_refused(lab):
    agents = [f"--sensor=agent:02:00:00:00:77:{number:02x},health=off" for number in range(128)]
    options = ["-i", 0, "-o", 1, "-s", "ring:r,count=128,group=default", *agents, SMALL]
    daemon = lab.daemon(*options, ports=[lab.memif(), "net_null0,no-rx=1"])
    counter = Counter(daemon, *(f"r{number}" for number in range(128)))
    daemon.wait_for_state("up")
    ledger = lab.generate(daemon, "--flows=10000", "--count=20000", "--rate=40kpps")
    assert len(ledger["sensors"]) == 256
    assert total(ledger, "delivered") == 20000
    assert all(entry["delivered"] for entry in ledger["sensors"])
    assert all(totals.packets for totals in counter.finish().values())

    refused = lab.start(program("headgate"), *options, "-s", "tap:more", "--check")
    assert refused.wait() == 2
    assert "too many sensors; keep at most 256" in refused.output()


def test_a_single_lcore_forwards_and_answers(lab):
    capture = lab.path("all.pcap")
    daemon = lab.daemon("-i", 0, "-s", f"pcap:{capture}", SMALL, ports=[lab.memif()], lcores=0)
    assert len(lab.replay(TRAFFIC, daemon)["lcores"]) == 1
    daemon.ctl("reload")
    daemon.stop()
    assert pcap.read(capture) == TRAFFIC


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_clean_stop_under_traffic_delivers_all_that_was_received(lab, mode, number):
    mirror = lab.network.cable("mirror")
    capture = lab.path("all.pcap")
    options = ["-i", 0, "-s", f"pcap:{capture}", "--mode", mode, SMALL]
    daemon = lab.daemon(*options, ports=[af_packet(mirror.far)], lcores=4)
    # These fragments wait 100 ms for a first one, so they are usually still inside at the stop.
    lone = [frames.fragments(frames.udp("fd00::1", "fd00::2", 1, 2, bytes(99)), 64, n)[1] for n in range(20)]
    with lab.network.socket(mirror.near) as link:
        for frame in lone:
            link.send(frame)
        daemon.wait_for(lambda now: now["received"] == len(lone), "the fragments")
        for position, frame in enumerate(datagrams(100) * 30):
            link.send(frame)
            if position == 1000:
                daemon.process.signal(number)
    output = daemon.process.succeed()
    written = pcap.read(capture)
    assert f"stopped after {len(written)} frames" in output
    assert set(lone) <= set(written)
