"""What stays together, as headgate-split shows it."""

import itertools
import random
import struct

import pytest
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header
from scapy.contrib.mpls import MPLS, EoMCW
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import GRE, LLC, SNAP, Dot1AD, Dot1Q, Dot3, Ether
from scapy.layers.ppp import PPP, PPPoE
from scapy.layers.vxlan import VXLAN

from lab import frames
from splitting import MILLISECOND, OUTSIDER, OWN, Split, gre, gtp, packet_of

COUNT = 80
LATE_FRAGMENTS = "did not come in time"
both_keys = pytest.mark.parametrize("key", ["pair", "flow"])


def hosts(number, version=4):
    return frames.hosts(number) if version == 4 else (f"fd00::{number:x}", f"2001:db8::{number:x}")


def exchange(number, size=20, version=4):
    """A UDP question of that size, and a short answer."""
    client, server = hosts(number, version)
    question = frames.udp(client, server, 4000, 53, random.Random(number).randbytes(size))
    return question, frames.udp(server, client, 53, 4000, b"answer")


def shuffled(items, seed):
    return random.Random(seed).sample(items, len(items))


def check(folder, groups, key):
    split = Split(folder, frames.interleave(groups), "--key", key)
    split.assert_whole_and_spread(groups)
    assert LATE_FRAGMENTS not in split.report


@both_keys
def test_wrappers_as_scapy_makes_them_change_nothing(tmp_path, key):
    ends = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}
    ether = Ether(**ends)
    own, foreign = ether / IP(src=OWN[0], dst=OWN[1]), ether / IPv6(src="2001:db8::1", dst="2001:db8::2")
    wrappers = [
        ether / Dot1AD(vlan=1) / Dot1Q(vlan=2),
        Dot3(**ends) / LLC() / SNAP(code=0x0800),
        ether / PPPoE() / PPP(proto=0x21),
        ether / MPLS(s=0) / MPLS(s=1),
        ether / MPLS(s=1) / EoMCW() / ether,
        foreign / IPv6ExtHdrDestOpt(nh=4),
        own / GRE(key_present=1, chksum_present=1),
        own / UDP(sport=50000, dport=4789) / VXLAN(vni=1) / ether,
        foreign / UDP(sport=50000, dport=6081) / GENEVE(proto=0x6558) / ether,
        own / UDP(sport=2152, dport=2152) / GTP_U_Header(gtp_type=255),
        own / UDP() / VXLAN() / foreign / GRE(proto=0x6558) / own / UDP() / VXLAN() / own,
    ]
    talks = [exchange(number) for number in range(COUNT)]
    groups = [
        [answer, bytes(wrapper / IP(packet_of(question)))]
        for (question, answer), wrapper in zip(talks, itertools.cycle(wrappers))
    ]
    check(tmp_path, groups, key)


@both_keys
@pytest.mark.parametrize("version", [4, 6])
def test_fragments_in_any_order(tmp_path, key, version):
    talks = [exchange(number, 2000, version) for number in range(COUNT)]
    groups = [shuffled([*frames.fragments(long, 512, 1), short], n) for n, (long, short) in enumerate(talks)]
    check(tmp_path, groups, key)


@both_keys
@pytest.mark.parametrize("ends", [OWN, OUTSIDER, ("fd00::a", "fd00::b")], ids=["own", "outsider", "ipv6"])
@pytest.mark.parametrize("inner_size", [4000, 800], ids=["outer", "inner and outer"])
def test_fragments_of_a_tunnel_in_any_order(tmp_path, key, ends, inner_size):
    idents, groups = itertools.count(), []
    for number in range(COUNT):
        question, answer = exchange(number, 2000)
        tunnel = (frames.vxlan, gre, gtp)[number % 3]
        packets = [tunnel(piece, *ends) for piece in frames.fragments(question, inner_size, 1)]
        pieces = [piece for packet in packets for piece in frames.fragments(packet, 304, next(idents))]
        groups.append(shuffled([*pieces, answer], number))
    check(tmp_path, groups, key)


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
def test_a_fragment_id_can_be_used_again(tmp_path, step):
    talks = [exchange(number, 900) for number in range(COUNT)]
    groups = [[*frames.fragments(gre(long, *OWN), 400, 7)[::step], short] for long, short in talks]
    Split(tmp_path, itertools.chain(*groups)).assert_whole_and_spread(groups)


@pytest.mark.parametrize(("pause", "joins"), [(95, True), (105, False)])
def test_an_early_fragment_waits_100_ms(tmp_path, pause, joins):
    pairs = [frames.fragments(gre(exchange(number, 600)[0], *OWN), 400, number) for number in range(COUNT)]
    firsts, lasts = zip(*pairs, strict=True)
    split = Split(tmp_path, [*lasts, pause * MILLISECOND, *firsts])
    if joins:
        split.assert_whole_and_spread(pairs)
    else:
        assert len(split.sensors(lasts)) == 1
        assert f"{LATE_FRAGMENTS}: {COUNT}\n" in split.report


def test_fragments_that_never_complete_are_delivered_and_harm_no_others(tmp_path):
    orphans = [frames.ip(*OUTSIDER, frames.UDP, bytes(8), ident, fragment=9) for ident in range(20_000)]
    groups = [frames.fragments(gre(exchange(number, 600)[0], *OWN), 400, number) for number in range(COUNT)]
    sent = []
    for number, group in enumerate(groups):
        sent += [group[1], *orphans[number::COUNT], group[0]]
    split = Split(tmp_path, sent)
    split.assert_whole_and_spread([*groups, orphans])
    assert f"{LATE_FRAGMENTS}: {len(orphans)}\n" in split.report


@both_keys
def test_icmp_errors_follow_what_they_quote(tmp_path, key):
    groups = []
    for number in range(COUNT):
        question, answer = exchange(number, 900)
        error = frames.icmp_error(question, "192.0.2.1")
        about_a_fragment = frames.icmp_error(frames.fragments(question, 400, 1)[0], "192.0.2.2")
        quote = packet_of(frames.vxlan(question, *OWN))[:548]
        about_a_tunnel = frames.ip("192.0.2.3", OWN[0], frames.ICMP, b"\3\4" + bytes(6) + quote)
        groups.append([question, answer, error, gre(error, *OUTSIDER), about_a_fragment, about_a_tunnel])

        question, answer = exchange(number, 1300, 6)
        too_big = frames.ip("2001:db8:f::1", hosts(number, 6)[0], 58, b"\2" + bytes(7) + question[14:1246])
        groups.append([question, answer, *frames.fragments(too_big, 800, 1)[::-1]])
    check(tmp_path, groups, key)


@both_keys
def test_a_client_on_a_tunnels_port_stays_with_its_connection(tmp_path, key):
    groups = []
    for number, port, ident in zip(
        range(COUNT),
        itertools.cycle([4789, 6081, 2152, 8472, 4790, 4754, 6635, 37008, 5247, 1701, 3544]),
        itertools.cycle([0x0800, 0x30FF]),
    ):
        client, server = hosts(number)
        name = b"\3www\7example\3com\0\0\1\0\1"
        query, reply = (struct.pack("!6H", ident, flags, 1, 0, 0, 0) + name for flags in (0, 0x8180))
        noise = random.Random(number).randbytes(200)
        groups.append(
            [frames.udp(client, server, port, 53, body) for body in (query, noise)]
            + [frames.udp(server, client, 53, port, body) for body in (reply, noise)]
        )
    check(tmp_path, groups, key)


def test_pair_joins_what_flow_spreads(tmp_path):
    talks = [frames.conversation(*hosts(1), port, 80) for port in range(4000, 4000 + COUNT)]
    check(tmp_path, talks, "flow")
    traffic = frames.interleave(talks)
    assert len(Split(tmp_path, traffic).sensors(traffic)) == 1


@pytest.mark.parametrize("key", ["home", "remote"])
def test_a_scan_reaches_one_sensor(tmp_path, key):
    near, far = ("198.18.{}.{}", "10.0.{}.{}")[:: 1 if key == "home" else -1]
    scans = [
        [
            frame
            for target in range(4)
            for frame in frames.conversation(near.format(0, scanner), far.format(scanner, target), 4000, 22)
        ]
        for scanner in range(COUNT)
    ]
    split = Split(tmp_path, frames.interleave(scans), "--key", key, "--home", "198.18.0.0/15")
    split.assert_whole_and_spread(scans)


def between_macs(frame, number, way):
    macs = [bytes([2, 0, 0, 0, side, number]) for side in (way, 1 - way)]
    return b"".join(macs) + frame[12:]


def test_key_mac_joins_two_stations_whatever_they_carry(tmp_path):
    groups = [
        [between_macs(frame, number, way) for way in (0, 1) for frame in exchange(2 * number + way)]
        for number in range(COUNT)
    ]
    check(tmp_path, groups, "mac")


@both_keys
def test_what_is_not_ip_or_is_cut_short_goes_by_its_macs(tmp_path, key):
    others = [frames.ethernet(0x0806, bytes(28)), frames.ethernet(0x88CC, b"lldp"), exchange(1)[0][:30]]
    check(tmp_path, [[between_macs(f, n, way) for way in (0, 1) for f in others] for n in range(COUNT)], key)


def test_tunnels_outer_keeps_a_tunnel_together(tmp_path):
    groups = [[frames.vxlan(frame, *OWN) for frame in exchange(number)] for number in range(COUNT)]
    check(tmp_path, groups, "pair")
    traffic = frames.interleave(groups)
    assert len(Split(tmp_path, traffic, "--tunnels", "outer").sensors(traffic)) == 1
