"""What headgate looks through, removes and cannot see into, as headgate-split shows it."""

import itertools
import random
import subprocess

import pytest

from lab import frames, pcap
from splitting import MILLISECOND, OUTSIDER, OWN, Split, erspan, gre, packet_of
from wrapping import (
    FRAME_TUNNELS,
    IP_TUNNELS,
    TAGS,
    WRAPPERS,
    aggregate,
    capwap_fragments,
    over_gre,
    over_udp,
    tag,
    vxlan_on,
)

TALKS = [frames.conversation(*frames.hosts(number), 4000, (80, 873)[number % 2]) for number in range(48)]
STATIONS = bytes.fromhex("02bb00000001 02bb00000002")


def one_way(wrap, talk):
    return [wrap(frame) if frames.endpoints(frame).sport == 4000 else frame for frame in talk]


def udp(number, size=20, port=53):
    frame = frames.udp(*frames.hosts(number), 4000, port, random.Random(number).randbytes(size))
    return STATIONS + frame[12:]


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapper_on_one_direction_changes_neither_sensor_nor_verdict(tmp_path, name):
    talks = [one_way(WRAPPERS[name], talk) for talk in TALKS]
    for key in ("pair", "flow"):
        Split(tmp_path, frames.interleave(talks), "--key", key, count=4).assert_whole_and_spread(talks)
    split = Split(tmp_path, frames.interleave(talks), rules="drop proto tcp port 873")
    assert sorted(split.frames) == sorted(itertools.chain(*talks[::2]))


@pytest.mark.needs("tshark")
def test_tshark_finds_the_same_packet_in_each_of_these_wrappers(tmp_path):
    # Wireshark swaps the bytes of CAPWAP's frame control field by default, and takes 8472 for OTV.
    sent = [wrap(TALKS[0][3]) for wrap in WRAPPERS.values()]
    command = ["tshark", "-r", pcap.write(tmp_path / "in.pcap", sent), "-o", "capwap.swap_fc:false"]
    command += ["-d", "udp.port==8472,vxlan"]
    ports = subprocess.run(
        [*command, "-Tfields", "-etcp.dstport"], capture_output=True, text=True, check=True
    )
    assert dict(zip(WRAPPERS, ports.stdout.split("\n"), strict=False)) == dict.fromkeys(WRAPPERS, "80")


def test_teredo_follows_the_ipv6_connection(tmp_path):
    talks = []
    for number in range(48):
        talk = frames.conversation(f"2001:0:c000:201::{number:x}", "2001:db8::1", 4000, 80)
        talks.append(one_way(lambda frame: frames.udp(*OUTSIDER, 40000, 3544, packet_of(frame)), talk))
    Split(tmp_path, frames.interleave(talks), count=4).assert_whole_and_spread(talks)


def test_capwaps_own_fragments_follow_the_first(tmp_path):
    groups = [[*capwap_fragments(udp(n, 900), 400, n)[:: (1, -1)[n % 2]], udp(n)] for n in range(48)]
    Split(tmp_path, frames.interleave(groups), "--key", "flow", count=4).assert_whole_and_spread(groups)


@pytest.mark.parametrize("fragmented", [False, True])
@pytest.mark.parametrize(
    ("options", "rules", "singles_kept"),
    [
        ([], "drop port 873", 0),
        (["--dedup=1s"], None, 1),
        (["--shunt-after=1"], None, 1),
        ([], "shunt after 1 port 873", 1),
    ],
)
def test_an_aggregate_is_not_removed_for_its_first_packet(tmp_path, options, rules, singles_kept, fragmented):
    def sent(ident, *carried):
        frame = over_udp(5247, bytes.fromhex("00100300 00000000") + aggregate(*carried))
        return frames.fragments(frame, 400, ident) if fragmented else [frame]

    first = udp(0, 600, 873)
    singles = [sent(ident, first) for ident in (1, 2, 3)]
    several = [piece for number in (4, 5, 6) for piece in sent(number, first, udp(number))]
    split = Split(tmp_path, [*itertools.chain(*singles), *several], *options, rules=rules)
    assert split.frames == [*itertools.chain(*singles[:singles_kept]), *several]


def test_tunnel_port_adds_to_the_standard_ports(tmp_path):
    talks = [[vxlan_on((4800, 4789)[n % 2], frame) for n, frame in enumerate(talk)] for talk in TALKS]
    traffic = frames.interleave(talks)
    assert len(Split(tmp_path, traffic).sensors(talk[0] for talk in talks)) == 1
    (tmp_path / "ports.yaml").write_text("tunnel-ports: [gre=4801, vxlan=4800]")
    for options in (["--tunnel-port", "vxlan=4800"], ["-c", tmp_path / "ports.yaml"]):
        Split(tmp_path, traffic, *options, count=4).assert_whole_and_spread(talks)


def test_bpf_sees_a_frame_without_its_tags_unless_it_speaks_of_them(tmp_path):
    def forms(frame):
        labelled = frames.ethernet(0x8847, bytes.fromhex("00064140") + frame[14:])
        pppoe = frames.ethernet(0x8864, bytes.fromhex("1100 0001 0032 0021") + frame[14:])
        others = [wrap(frame) for name, wrap in TAGS.items() if name != "macsec"]
        return [frame, frames.tagged(frame, 5), frames.tagged(frame, 6, 7), labelled, pppoe, *others]

    kept, dropped = forms(udp(1)), forms(udp(1, port=873))
    assert (
        Split(tmp_path, dropped + kept, rules=f'drop bpf "udp port 873 and len = {len(udp(1))}"').frames
        == kept
    )
    for position, word in [(1, "vlan 5"), (3, "mpls"), (4, "pppoes")]:
        split = Split(tmp_path, dropped, rules=f'drop bpf "{word} and udp port 873"')
        assert split.frames == dropped[:position] + dropped[position + 1 :]
    assert (
        Split(tmp_path, [frames.tagged(frames.vxlan(udp(1), *OWN), 5)], rules='drop bpf "port 4789"').frames
        == []
    )


DOUBLINGS = {
    "at once": lambda pieces: [piece for piece in pieces for _ in range(2)],
    "backwards": lambda pieces: [piece for piece in pieces[::-1] for _ in range(2)],
    "lagging": lambda pieces: [pieces[index] for index in (0, 1, 0, 2, 1, 2)],
    "afterwards": lambda pieces: pieces * 2,
}


@pytest.mark.parametrize("order", DOUBLINGS)
def test_a_mirrors_copy_of_a_fragment_shares_the_verdict(tmp_path, order):
    dropped, kept = (DOUBLINGS[order](frames.fragments(udp(1, 900, port), 400, port)) for port in (873, 53))
    assert Split(tmp_path, dropped + kept, rules="drop proto udp port 873").frames == kept


def test_a_fragment_that_is_no_copy_does_not_inherit_a_drop(tmp_path):
    dropped = DOUBLINGS["at once"](frames.fragments(udp(1, 900, 873), 400, 1))
    other = frames.fragments(frames.udp(*frames.hosts(1), 4000, 53, bytes(900)), 400, 1)[-1]
    assert Split(tmp_path, [*dropped, other], rules="drop proto udp port 873").frames == [other]


def test_dedup_ignores_dscp_ecn_and_padding(tmp_path):
    four, six = udp(1), frames.udp("fd00::1", "fd00::2", 1, 2, b"data")
    arp = frames.ethernet(0x0806, bytes.fromhex("0001 0800 0604 0001") + bytes(range(1, 21)))
    others = [frames.ethernet(0x88CC, b"lldp"), frames.ethernet(7, b"\x42\x42\3stp!")]
    other_label = six[:17] + b"\1" + six[18:]
    originals = [four, six, other_label, arp, *others, frames.ethernet(0x88CC, b"lldp\0\1")]
    copies = [
        four[:15] + b"\xbb" + four[16:],
        six[:14] + b"\x6b\xb0" + six[16:],
        arp[:42],
        arp[:42] + b"junk",
    ]
    copies += [frames.tagged(frame, 20)[:60] for frame in (arp, *others)]
    assert Split(tmp_path, originals + copies, "--dedup", "1ms").frames == originals


def test_decap_gives_the_frame_and_bare_ip_gets_the_outer_ethernet_header(tmp_path):
    frame = udp(1)
    assert Split(tmp_path, [wrap(frame) for wrap in FRAME_TUNNELS.values()], "--decap").frames == [
        frame
    ] * len(FRAME_TUNNELS)
    six = frames.udp("fd00::1", "fd00::2", 1, 2, b"data")
    split = Split(tmp_path, [*(wrap(frame) for wrap in IP_TUNNELS.values()), gre(six, *OWN)], "--decap")
    assert split.frames == [frames.MACS + frame[12:]] * len(IP_TUNNELS) + [six]
    assert all(record.wire_length == len(record.frame) for record in split.records)
    assert "could not see" not in split.report


def cut_gre(frame, ident, ends=OWN, size=400):
    return frames.fragments(over_gre(0x6558, frame, ends), size, ident)


CUTTINGS = {
    "gre": cut_gre,
    "ipv6": lambda frame, ident: frames.fragments(frames.vxlan(frame, "fd00::a", "fd00::b"), 400, ident),
    "in a whole tunnel": lambda frame, ident: [erspan(piece, *OWN) for piece in cut_gre(frame, ident)],
    "twice": lambda frame, ident: [
        small
        for number, piece in enumerate(cut_gre(frame, ident, size=1000))
        for small in cut_gre(piece, 16 * ident + number, OWN[::-1], 600)
    ],
    "capwap": lambda frame, ident: capwap_fragments(frame, 400, ident),
}


@pytest.mark.parametrize("name", CUTTINGS)
def test_decap_joins_a_fragmented_wrapper(tmp_path, name):
    inner = [udp(number, (900, 1400, 9000)[number % 3]) for number in range(24)]
    groups = [CUTTINGS[name](frame, number) for number, frame in enumerate(inner)]
    sent = frames.interleave(random.Random(1).sample(group, len(group)) for group in groups)
    split, plain = Split(tmp_path, sent, "--decap", "--key=flow"), Split(tmp_path, inner, "--key=flow")
    assert split.places == plain.places
    assert sorted((record.frame, record.wire_length) for record in split.records) == sorted(
        (frame, len(frame)) for frame in inner
    )
    assert split.row("dropped: joined") == len(sent) - len(inner)


@pytest.mark.parametrize("name", CUTTINGS)
@pytest.mark.parametrize("ident", [1, 2], ids=["same id", "another id"])
@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
def test_dedup_drops_every_fragment_of_a_copys_wrapper(tmp_path, name, ident, step):
    frame = udp(1, 1400)
    original, copy = (CUTTINGS[name](frame, number)[::step] for number in (1, ident))
    split = Split(tmp_path, frames.interleave([original, copy]), "--dedup=10ms", "--decap", count=2)
    assert split.frames == [frame]
    assert split.row("dropped: duplicate") == len(copy)


@pytest.mark.parametrize("step", [1, -1], ids=["from them", "to them"])
def test_access_points_behind_one_address_may_use_the_same_fragment_id(tmp_path, step):
    inner = [udp(number, 900) for number in range(8)]
    groups = [capwap_fragments(frame, 400, 1, (5247, 6000 + n)[::-step]) for n, frame in enumerate(inner)]
    sent = itertools.chain(*zip(*groups, strict=True))
    assert Split(tmp_path, sent, "--decap").frames == inner


def test_decap_joins_only_wrappers_and_joins_a_mirrors_copies_apart(tmp_path):
    pieces = frames.fragments(udp(1, 2000), 1000, 1)
    sent = [small for number, piece in enumerate(pieces) for small in cut_gre(piece, number)]
    assert Split(tmp_path, sent, "--decap").frames == pieces
    doubled = DOUBLINGS["at once"](cut_gre(udp(1, 900), 1))
    assert Split(tmp_path, doubled, "--decap").frames == [udp(1, 900)] * 2


def test_what_cannot_be_joined_is_delivered_and_counted(tmp_path):
    incomplete = [piece for number in range(1000) for piece in cut_gre(udp(number, 900), number)[:2]]
    too_long = cut_gre(udp(1, 20_000), 2000, size=1400)
    split = Split(tmp_path, [*incomplete, *too_long, 101 * MILLISECOND, *cut_gre(udp(2, 900), 1)], "--decap")
    assert split.frames == [*incomplete, *too_long, udp(2, 900)]
    assert f"Left wrapped by --decap: {len(incomplete) + len(too_long)}\n" in split.report


def test_the_summary_says_what_could_not_be_seen_into(tmp_path):
    encrypted = tag("88e5 2c00 00000001 0200000000010001")(udp(1))
    rare = [frames.ethernet(0x7000 + number, b"?") for number in range(200)]
    foreign = [
        gre(udp(1), *OUTSIDER),
        gre(udp(2), *OUTSIDER[::-1]),
        gre(udp(3), "2001:db8::1", "2001:db8::2"),
    ]
    quote = frames.ip("192.0.2.3", OUTSIDER[0], frames.ICMP, b"\3\4" + bytes(6) + packet_of(foreign[0]))
    sent = [encrypted] * 50 + [frames.tagged(frames.ethernet(0x0806, b"?"), 5)] * 30 + rare + foreign
    report = Split(tmp_path, [*sent, quote, gre(udp(4), *OWN)], "--decap").report
    assert "  Not IP: 280\n    EtherType 0x88e5: 50\n    EtherType 0x0806: 30\n" in report
    assert report.endswith(
        "  In tunnels outside --home: 3\n"
        "    between 10.99.0.2 and 198.51.100.1: 2\n"
        "    between 2001:db8::1 and 2001:db8::2: 1\n"
        "  Left wrapped by --decap: 3\n"
    )
