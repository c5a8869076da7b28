"""Today's daemon and agent each talk to a recording of the first release's other side."""

import signal

import pytest

from lab import af_packet, drops, pcap, sensor
from recordings import KEYS, RELEASE, sensors_of_keys, table
from wiring import ANSWER, PIECE, PROBE, SMALL, is_control, listen

DAEMON_MAC, AGENT_MAC = "02:00:00:00:da:01", "02:00:00:00:a6:01"
ORIGINALS, WRAPPED = (pcap.read(RELEASE / f"wire/{name}.pcap") for name in ("originals", "wrapped"))
CONTROL = {name: bytes.fromhex(text) for name, text in table("wire/control.yaml").items()}
LONG_PROBE, LONG_ANSWER = pcap.read(RELEASE / "wire/mtu.pcap")
SETTINGS = table("wire/settings.yaml")

# The fields that differ from run to run. A daemon may number its streams of pieces as it likes.
SESSION, BOOT, STREAM = slice(18, 22), slice(34, 38), slice(18, 20)
# Other fields of docs/wire.md.
LENGTH, SENT, PROBE_LENGTH, STATE = slice(16, 18), slice(22, 30), slice(30, 32), slice(32, 33)


def with_field(frame, field, source):
    return frame[: field.start] + source[field] + frame[field.stop :]


def receive(wire, wanted):
    """The next wanted frame. Probes never cease, so the socket's timeout alone would not end the wait."""
    for _ in range(1000):
        if wanted(frame := wire.recv(16384)):
            return frame
    pytest.fail("a thousand frames came, but not the one that was wanted")


@pytest.fixture
def cable(lab):
    return lab.network.cable("wire", 4000)


@pytest.fixture
def wire(lab, cable):
    with listen(lab, cable.near) as link:
        yield link


def start_agent(lab, cable, *options):
    lab.network.ip(f"link set dev {cable.far} address {AGENT_MAC}")
    return lab.agent("-i", 0, *options, SMALL, ports=[af_packet(cable.far)])


def start_daemon(lab, cable, *options):
    lab.network.ip(f"link set dev {cable.far} address {DAEMON_MAC}")
    ports = [lab.memif(), af_packet(cable.far)]
    return lab.daemon("-i", 0, "-o", 1, "-s", f"agent:{AGENT_MAC},name=a", *options, SMALL, ports=ports)


def answer_to(wire, probe):
    """Passes over unasked answers, and those to other probes."""
    wire.send(probe)
    return receive(wire, lambda frame: (frame[SENT], frame[PROBE_LENGTH]) == (probe[SENT], probe[LENGTH]))


def assert_answers_alike(answer, recorded):
    assert any(answer[BOOT])
    assert with_field(answer, BOOT, recorded).hex() == recorded.hex()


def test_the_agent_delivers_and_answers_as_the_release_did(lab, cable, wire):
    capture = lab.path("agent.pcap")
    agent = start_agent(lab, cable, "-s", f"pcap:{capture}", "--shunt-after=3")
    assert_answers_alike(answer_to(wire, CONTROL["first probe"]), CONTROL["first answer"])
    assert_answers_alike(answer_to(wire, LONG_PROBE), LONG_ANSWER)

    for frame in WRAPPED:
        wire.send(frame)
    # The last two frames are shunted, so that the answer's counts differ from each other.
    assert drops(agent.rest(len(ORIGINALS))) == {"default.shunted": 2}
    assert pcap.read(capture) == ORIGINALS[:-2]
    assert_answers_alike(answer_to(wire, CONTROL["later probe"]), CONTROL["ready"])

    agent.process.signal(signal.SIGTERM)
    assert_answers_alike(
        receive(wire, lambda frame: frame[STATE] != CONTROL["ready"][STATE]), CONTROL["stopping"]
    )


def test_an_agent_without_a_reader_answers_as_the_release_did(lab, cable, wire):
    start_agent(lab, cable, "-r", "unread")
    probe = with_field(CONTROL["first probe"], SESSION, CONTROL["not ready"])
    assert_answers_alike(answer_to(wire, probe), CONTROL["not ready"])


@pytest.mark.parametrize("options", SETTINGS)
def test_the_agent_adopts_a_probes_settings(lab, cable, wire, options):
    names = [f"{letter}.pcap" for letter in "abcd"]
    agent = start_agent(lab, cable, *(f"--sensor=pcap:{name}" for name in names))
    assert is_control(answer_to(wire, bytes.fromhex(SETTINGS[options]["probe"])), ANSWER)
    agent.wait_for(lambda now: f"--key={now['groups']['default']['key']}" in options.split(), "the key")
    lab.send(cable.near, [WRAPPED[0][:14] + frame for frame in KEYS], agent)
    assert sensors_of_keys([pcap.read(lab.folder / name) for name in names]) == SETTINGS[options]["sensors"]


@pytest.mark.parametrize("options", SETTINGS)
def test_the_daemon_puts_its_settings_in_a_probe_as_the_release_did(lab, cable, wire, options):
    start_daemon(lab, cable, *options.split())
    recorded = bytes.fromhex(SETTINGS[options]["probe"])
    assert with_field(wire.recv(16384), SESSION, recorded).hex() == recorded.hex()


def test_the_daemon_wraps_cuts_and_probes_as_the_release_did(lab, cable, wire):
    daemon = start_daemon(lab, cable)
    probe = wire.recv(16384)
    assert probe == with_field(CONTROL["first probe"], SESSION, probe)

    lab.replay(ORIGINALS, daemon)
    sent = [receive(wire, lambda frame: not is_control(frame, PROBE)) for _ in WRAPPED]
    piece = next(frame for frame in sent if is_control(frame, PIECE))
    assert sent == [
        with_field(frame, STREAM, piece) if is_control(frame, PIECE) else frame for frame in WRAPPED
    ]
    later = with_field(CONTROL["later probe"], SESSION, probe)
    assert receive(wire, lambda frame: frame[SENT] == later[SENT]) == later


def test_the_daemon_pads_a_long_probe_as_the_release_did(lab, cable, wire):
    def answer_and_measure(probe):
        """The daemon searches for the MTU only while answers come."""
        wire.send(with_field(CONTROL["first answer"], SESSION, probe))
        return len(probe) > 1514

    start_daemon(lab, cable)
    probe = receive(wire, answer_and_measure)
    # Which lengths it tries is its own affair.
    assert int.from_bytes(probe[LENGTH], "big") == len(probe) - 14
    assert with_field(with_field(probe, SESSION, LONG_PROBE), LENGTH, LONG_PROBE).rstrip(
        b"\0"
    ) == LONG_PROBE.rstrip(b"\0")


def test_the_daemon_acts_on_the_releases_answers(lab, cable, wire):
    daemon = start_daemon(lab, cable)
    probe = wire.recv(16384)
    lab.replay(ORIGINALS, daemon)
    daemon.wait_for_state("down")

    def answer_until(answer, **expected):
        def reached(ledger):
            wire.send(with_field(answer, SESSION, probe))
            return expected.items() <= sensor(ledger, "a").items()

        daemon.wait_for(reached, str(expected))

    count = len(ORIGINALS)
    answer_until(
        CONTROL["ready"], state="up", arrived=count, lost=0, agent_delivered=count - 2, agent_dropped=2
    )
    answer_until(LONG_ANSWER, mtu=len(LONG_PROBE) - 14)

    for name, reason in (("not ready", "no sensor behind it is reading"), ("stopping", "it is stopping")):
        answer_until(CONTROL["ready"], state="up")
        answer_until(CONTROL[name], state="down")
        daemon.process.wait_for_output(f"sensor a is down: {reason}")
