"""The safeguards around rules, and shunting, duplicates, placement and trimming, through headgate-split."""

import itertools

import pytest

from lab import frames
from splitting import MILLISECOND, OUTSIDER, OWN, Record, Split, capture, erspan, gre, gtp, records
from wrapping import LINKS

CLIENT, SERVER = "10.0.0.1", "172.16.0.1"
BACKUP = "drop proto udp port 873"


def udp(port, payload=b"data"):
    return frames.udp(CLIENT, SERVER, 4000, port, payload)


def own_forms(frame):
    tunnelled = [tunnel(frame, *OWN) for tunnel in (frames.vxlan, gre, gtp, erspan)]
    return [frame, frames.tagged(frame, 0), frames.tagged(frame, 5, 6), *tunnelled]


def test_one_rule_matches_a_packet_however_the_site_wraps_it(tmp_path):
    split = Split(tmp_path, own_forms(udp(873)) + own_forms(udp(53)), rules=BACKUP)
    assert split.frames == own_forms(udp(53))
    assert split.row("dropped: rule") == len(own_forms(udp(873)))


@pytest.mark.parametrize(
    "rule",
    [BACKUP, f"drop host {CLIENT}", "drop vlan 30", "drop from 02:bb:00:00:00:02", "drop ethertype 0x8100"],
)
def test_an_outsiders_tunnel_is_not_dropped_for_what_it_carries(tmp_path, rule):
    bait = frames.tagged(bytes.fromhex("02bb00000001 02bb00000002") + udp(873)[12:], 30)
    own = frames.vxlan(bait, *OWN)
    foreign = [frames.vxlan(bait, *OUTSIDER), erspan(own, *OUTSIDER), gre(erspan(bait, *OUTSIDER), *OWN)]
    assert Split(tmp_path, [bait, own, *foreign, bait, *foreign], rules=rule).frames == foreign * 2


def test_an_outsiders_tunnel_is_filtered_by_its_own_header_and_taints_no_connection(tmp_path):
    sent = [gre(udp(53), *OUTSIDER), udp(53)] * 3
    assert Split(tmp_path, sent, rules=f"drop from {OUTSIDER[0]}").frames == [udp(53)] * 3


def test_only_the_site_can_cause_a_loop(tmp_path):
    wrapped = frames.ethernet(0xF1F0, udp(53))
    split = Split(tmp_path, [wrapped, erspan(wrapped, *OWN), erspan(wrapped, *OUTSIDER)])
    assert split.frames == [erspan(wrapped, *OUTSIDER)]
    assert split.row("dropped: loop") == 2


def test_an_icmp_error_is_filtered_by_its_own_header(tmp_path):
    kept, dropped = frames.icmp_error(udp(873), "192.0.2.1"), frames.icmp_error(udp(53), "192.0.2.2")
    split = Split(tmp_path, [udp(873), kept, udp(53), dropped] * 2, rules=f"{BACKUP}\ndrop from 192.0.2.2")
    assert split.frames == [kept, udp(53)] * 2


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize("rules", [BACKUP, "pass proto udp port 53\ndrop"], ids=["drop", "allow"])
@pytest.mark.parametrize(
    "wrap", [lambda frame: frame, lambda frame: gre(frame, *OWN)], ids=["bare", "tunnel"]
)
def test_a_fragment_shares_its_datagrams_verdict(tmp_path, step, rules, wrap):
    dropped, kept = (frames.fragments(wrap(udp(port, bytes(900))), 400, port)[::step] for port in (873, 53))
    assert Split(tmp_path, dropped + kept, rules=rules).frames == kept


@pytest.mark.parametrize("ports", [(873, 53), (53, 873)])
def test_if_first_fragments_disagree_the_rest_pass(tmp_path, ports):
    pieces = {port: frames.fragments(udp(port, bytes(900)), 400, 1) for port in ports}
    sent = [pieces[port][0] for port in ports] + pieces[53][1:]
    assert set(Split(tmp_path, sent, rules=BACKUP).frames) >= set(pieces[53])


@pytest.mark.parametrize("rounds", [1, 3])
def test_a_forged_completion_gets_no_real_fragment_dropped(tmp_path, rounds):
    first, *rest = frames.fragments(udp(53, b"real" * 225), 400, 1)
    decoy, *completion = frames.fragments(udp(873, bytes(900)), 400, 1)
    sent = [first, *[*completion, decoy] * rounds, *rest]
    assert set(Split(tmp_path, sent, rules=BACKUP).frames) >= {first, *rest}


def test_a_forged_fragment_in_an_outsiders_tunnel_drops_no_real_one(tmp_path):
    forged = gre(frames.fragments(udp(873, bytes(900)), 400, 1)[0], *OUTSIDER)
    real = frames.fragments(udp(53, bytes(900)), 400, 1)[::-1]
    assert Split(tmp_path, [forged, *real], rules=f"{BACKUP}\ndrop from {OUTSIDER[0]}").frames == real


def routed(frame):
    """The same IPv4 packet, one hop on."""
    return bytes(12) + frame[12:22] + bytes([frame[22] - 1, frame[23], frame[24] ^ 1]) + frame[25:]


def test_dedup_drops_only_copies(tmp_path):
    first, different = udp(53, b"one"), udp(53, b"eno")
    assert first[:42] == different[:42]
    copies = [first, frames.tagged(routed(first), 7), erspan(first, *OWN, 1), erspan(first, *OWN, 2)]
    foreign = erspan(first, *OUTSIDER)
    split = Split(tmp_path, [first, *copies, different, foreign, 11 * MILLISECOND, first], "--dedup", "10ms")
    assert split.frames == [first, different, foreign, first]
    assert split.row("dropped: duplicate") == len(copies)


def test_dedup_leaves_one_of_each_fragment(tmp_path):
    pieces = frames.fragments(udp(53, bytes(900)), 400, 1)[::-1]
    sent = [copy for piece in pieces for copy in (piece, routed(piece))]
    assert Split(tmp_path, sent, "--dedup", "10ms").frames == pieces


def test_a_retransmission_just_outside_a_short_window_is_no_copy(tmp_path):
    sent = [udp(53), 50_000] * 5
    assert len(Split(tmp_path, sent, "--dedup", "50us").frames) == 5


TALK = frames.conversation(CLIENT, SERVER, 4000, 80, bytes(3000), bytes(30_000))
HANDSHAKE_AND_FIVE, CLOSE = TALK[:12], TALK[-3:-1]


def test_shunting_keeps_the_start_the_close_and_errors(tmp_path):
    error = frames.icmp_error(TALK[3], "192.0.2.1")
    sent = [*TALK[:-3], error, *TALK[-3:-1]]
    split = Split(tmp_path, sent, "--shunt-after", 5)
    assert split.frames == [*HANDSHAKE_AND_FIVE, error, *CLOSE]
    assert split.row("dropped: shunted") == len(sent) - len(split.frames)


def test_a_new_connection_on_the_same_ports_starts_afresh(tmp_path):
    split = Split(tmp_path, TALK * 2, "--shunt-after", 5)
    assert [split.frames.count(frame) for frame in HANDSHAKE_AND_FIVE] == [2] * len(HANDSHAKE_AND_FIVE)


@pytest.mark.parametrize("flags", [frames.SYN, frames.RST])
def test_a_forged_flag_costs_a_live_connection_nothing(tmp_path, flags):
    forged = frames.tcp(CLIENT, SERVER, 4000, 80, flags=flags, seq=99)
    split = Split(tmp_path, [*TALK[:6], forged, *TALK[6:]], "--shunt-after", 5, "--placement", "balanced")
    assert len(split.sensors([forged, *HANDSHAKE_AND_FIVE])) == 1


def test_an_outsiders_tunnel_is_never_shunted_and_uses_up_nothing(tmp_path):
    foreign = [gre(frame, *OUTSIDER) for frame in TALK[3:-3]]
    split = Split(tmp_path, [*TALK[:3], *foreign, *TALK[3:-3], *foreign], "--shunt-after", 5)
    assert split.frames == [*TALK[:3], *foreign, *HANDSHAKE_AND_FIVE[3:], *foreign]


def test_silence_by_the_captures_clock_ends_a_shunt(tmp_path):
    sent = [*TALK[:30], 50_000 * MILLISECOND, TALK[31], 70_000 * MILLISECOND, TALK[33]]
    split = Split(tmp_path, sent, "--shunt-after", 5, "--flow-timeout", "1m")
    assert split.frames == [*HANDSHAKE_AND_FIVE, TALK[33]]


@pytest.mark.parametrize("key", ["pair", "flow"])
def test_balanced_placement_takes_turns_and_avoids_an_elephant(tmp_path, key):
    talks = [frames.conversation(*frames.hosts(number), 4000, 80) for number in range(1, 71)]
    split = Split(tmp_path, itertools.chain(*talks[:64]), "--placement", "balanced", "--key", key)
    assert {len(file) for file in split.files} == {8 * len(talks[0])}

    elephant = [udp(873)] * 1000
    split = Split(tmp_path, [*elephant, *frames.interleave(talks)], "--placement", "balanced", "--key", key)
    split.assert_whole_and_spread([elephant, *talks])
    assert len(elephant) in map(len, split.files)


def test_balanced_placement_keeps_a_pairs_connections_together(tmp_path):
    pairs = [
        [frame for port in (20, 21, 22) for frame in frames.conversation(*frames.hosts(number), 4000, port)]
        for number in range(40)
    ]
    Split(tmp_path, frames.interleave(pairs), "--placement", "balanced").assert_whole_and_spread(pairs)


LONG = udp(53, bytes(range(200)))
MIRRORED = frames.tagged(erspan(frames.tagged(LONG, 7), *OWN), 8, 9)


@pytest.mark.parametrize(
    ("options", "left", "snaplen"),
    [
        (["--snaplen", 100], MIRRORED, 100),
        (["--strip-vlan"], erspan(frames.tagged(LONG, 7), *OWN), None),
        (["--decap"], frames.tagged(LONG, 7), None),
        (["--decap", "--strip-vlan", "--snaplen", 64], LONG, 64),
    ],
    ids=["snaplen", "strip-vlan", "decap", "all"],
)
def test_trimming_changes_the_length_on_the_wire_only_by_wrappers(tmp_path, options, left, snaplen):
    time = next(records([MIRRORED])).time
    assert Split(tmp_path, [MIRRORED], *options).records == [Record(time, left[:snaplen], len(left))]


@pytest.mark.parametrize("link", [113, 276])
@pytest.mark.parametrize("strip", [[], ["--strip-vlan"]], ids=["tags", "strip-vlan"])
def test_decap_keeps_a_cooked_capture_cooked(tmp_path, link, strip):
    tagged, foreign = frames.tagged(LONG, 7), erspan(LONG, *OUTSIDER)
    lone_fragment = frames.fragments(MIRRORED[:12] + MIRRORED[20:], 160, 2)[0]
    sent = [MIRRORED, gre(LONG, *OWN), *frames.fragments(frames.vxlan(tagged, *OWN), 160, 1), foreign]
    sent.append(frames.tagged(lone_fragment, 7))
    inner = LONG if strip else tagged
    left = [inner, LONG, inner, foreign, lone_fragment if strip else sent[-1]]
    split = Split(tmp_path, capture(map(LINKS[link], sent), link), "--decap", *strip)
    assert split.frames == [*map(LINKS[link], left)]
    assert all(record.wire_length == len(record.frame) for record in split.records)


def test_decap_leaves_what_is_foreign_or_in_no_tunnel(tmp_path):
    foreign = erspan(LONG, *OUTSIDER)
    sent = [foreign, *frames.fragments(foreign, 160, 1), *frames.fragments(LONG, 160, 1), LONG]
    assert Split(tmp_path, sent, "--decap").frames == sent


def test_a_shunt_rule_counts_as_the_option_does_but_only_for_what_it_matches(tmp_path):
    by_option = Split(tmp_path, TALK, "--shunt-after", 5).frames
    ends = frames.endpoints(TALK[0])
    assert len(by_option) < len(TALK)
    assert Split(tmp_path, TALK, rules=f"shunt after 5 port {ends.dport}\ndrop\n").frames == by_option
    assert Split(tmp_path, TALK, rules=f"shunt after 5 port {ends.dport + 1}\n").frames == TALK
    assert Split(tmp_path, TALK, rules=f"pass host {ends.target}\nshunt after 5\n").frames == TALK
    assert Split(tmp_path, TALK, "--shunt-after", 5, rules="shunt after 9\n").frames == by_option
