"""The task pages of the manual, followed command by command, and the links between its pages."""

import json
import re
import signal

import pytest

from lab import ROOT, frames, pcap, real_traffic, samples, wait_until
from manual import Page, shows

CLIENT, SERVER = "10.0.0.5", "172.16.0.1"
REQUEST = b"GET /etc/passwd HTTP/1.1\r\nHost: example.org\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\nroot:x:0:0:"
DOWNLOAD = frames.conversation(CLIENT, SERVER, 40312, 80, REQUEST, RESPONSE)


@pytest.fixture
def open_page(lab):
    """Opens a page, and fails the test if that leaves one of its commands out."""
    pages = []

    def opened(name, **options):
        pages.append(Page(lab, name, **options))
        assert pages[-1].left
        return pages[-1]

    yield opened
    assert [step.command for page in pages for step in page.left] == []


def mirror(lab, host, interface="eth1"):
    """Gives the host an interface, and returns a function that sends frames to it."""
    cable = lab.network.cable(interface, 1600)
    host.plug(interface, cable.far)

    def send(traffic):
        with lab.network.socket(cable.near) as link:
            for frame in traffic:
                link.send(frame)

    return send


def ledger(host):
    return json.loads(host.run("headgatectl stats --json"))


def await_states(host, *states):
    wait_until(lambda: tuple(row["state"] for row in ledger(host)["sensors"]) == states, f"sensors {states}")


def once_read(host, send, traffic):
    """For Page.start: sends the traffic when the only sensor has got its reader."""
    return lambda _: (await_states(host, "up"), send(traffic))


def forwarding(process):
    process.wait_for_output("forwarding")


def test_a_wrong_word_count_or_line_is_noticed():
    page = "headgate 0.1.0, up 5s\n...\nids1  up  14\n"
    assert shows(page, "headgate 0.2.0, up 12s\nmore\n\nids1 up 14\n")
    assert shows(page, "headgate 0.1.0, up 5s\nids1 up 1,500\n", counts=False)
    for wrong in ("ids1 up 15\n", "ids1 down 14\n", "ids1 up 14\nmore\n", ""):
        assert not shows(page, "headgate 0.1.0, up 5s\n" + wrong)
    assert not shows(page, "headgate 0.1.0, up 5s\nids2 up 14\n", counts=False)


@pytest.mark.needs("tcpdump")
def test_try_it(lab, open_page):
    page = open_page("docs/try.md")
    send = mirror(lab, page.host)
    page.start("headgate -i")
    reader = page.start("tcpdump", once_read(page.host, send, real_traffic.dns_lookup(CLIENT)))
    page.look("status")
    # script provides the terminal that top needs.
    assert "Nothing lost" in page.host.run("printf q | TERM=xterm script -qec 'headgatectl top' /dev/null")
    reader.stop()
    pcap.write(page.host.folder / "sample.pcap", frames.interleave(samples.leaks(200)))
    page.run("headgate-split")


@pytest.mark.needs("suricata")
@pytest.mark.parametrize(
    "all_three",
    [
        pytest.param(False, id="suricata"),
        pytest.param(True, id="zeek-and-ipfixprobe-too", marks=pytest.mark.needs("zeek", "ipfixprobe")),
    ],
)
def test_one_server(lab, open_page, all_three):
    page = open_page("docs/server.md")
    send = mirror(lab, page.host)
    start_other, look_at_other = (page.start, page.look) if all_three else (page.skip, page.skip)
    page.run("--check")
    page.start("headgate -c")
    page.run("attach ids")
    # A reader that spells the runtime directory otherwise than its primary waits 5 s for a reply.
    assert "RUNTIME_DIRECTORY=/var/run " in page.host.run("headgatectl attach probe")
    page.start("suricata --dpdk").wait_for_output("Engine started")
    start_other("zeek -i feed:zeek0")
    start_other("zeek -i feed:zeek1")
    probe = start_other("attach probe")
    await_states(page.host, "up", "up", *["up" if all_three else "down"] * 3)
    page.skip("http.server")
    page.skip("curl")
    send(DOWNLOAD)
    look_at_other("status")
    page.look("fast.log")
    look_at_other("http.log")
    assert "feed:zeek1" in page.run_quoted("headgatectl attach zeek")
    if all_three:
        assert "Fail to recv reply" not in probe.output()
        assert re.search(rf"{CLIENT}:40312->{SERVER}:80 6->4 ", probe.stop())


def start_server_without_a_mirror(lab):
    page = Page(lab, "docs/server.md")
    page.host.run("ip link set lo up")
    for path, text in page.skip("--check").files.items():
        page.host.write(path, text.replace("input: eth1", "input: lo"))
    page.start("headgate -c")
    return page


@pytest.mark.needs("suricata", "curl")
def test_one_server_without_a_mirror(lab):
    page = start_server_without_a_mirror(lab)
    page.run("attach ids")
    page.start("suricata --dpdk").wait_for_output("Engine started")
    for other_tool in ("zeek0", "zeek1", "probe"):
        page.skip(other_tool)
    await_states(page.host, "up", "up", "down", "down", "down")
    page.start("http.server")
    wait_until(lambda: page.host.run("ss -Hltn sport 8000"), "the web server")
    page.run("curl")
    alerts = page.host.folder / "fast.log"
    wait_until(lambda: re.search(r"Password file.* -> 127.0.0.1:8000", alerts.read_text()), "the alert")


@pytest.mark.needs("tcpdump", "jq")
def test_a_two_leg_tap(lab, open_page):
    page = open_page("docs/tap.md")
    legs = {CLIENT: mirror(lab, page.host, "eth1"), SERVER: mirror(lab, page.host, "eth2")}
    daemon = page.start("headgate -i")

    def fill_both_legs(_):
        await_states(page.host, "up")
        daemon.signal(signal.SIGSTOP)
        for frame in DOWNLOAD:
            legs[frames.endpoints(frame).source]([frame])
        daemon.signal(signal.SIGCONT)

    page.start("tcpdump", fill_both_legs)
    page.look("stats")
    for name, source in (("north.pcap", CLIENT), ("south.pcap", SERVER)):
        pcap.write(page.host.folder / name, [f for f in DOWNLOAD if frames.endpoints(f).source == source])
    page.run("headgate-split")


@pytest.mark.needs("tcpdump")
def test_a_cluster(lab, open_page):
    page = open_page("docs/cluster.md", hosts=("gate", "ids1", "ids2"))
    switch = lab.network.bridge()
    for name, interface in (("ids1", "eth1"), ("ids2", "eth1"), ("gate", "eth2")):
        page.hosts[name].plug(interface, lab.network.cable(name, 1500, switch).far)
    send = mirror(lab, page.host)
    for _ in ("ids1", "ids2"):
        page.run("/address")
        forwarding(last_agent := page.start("headgate-agent"))
        page.start("tcpdump")
    daemon = page.start("headgate -c")
    await_states(page.host, "up", "up")
    send(frames.interleave(samples.leaks(50)))
    # On a loaded machine an agent may be down for a moment, which changes the shares.
    wait_until(lambda: sum(row["arrived"] for row in ledger(page.host)["sensors"]) == 700, "all frames")
    page.look("status", counts=False)
    page.run("drain")
    await_states(page.host, "up", "draining")
    page.run("resume")
    page.run_quoted("headgatectl reload")
    last_agent.stop()
    page.look("status")
    daemon.stop()


@pytest.mark.needs("tcpdump")
def test_a_cloud_mirror(lab, open_page):
    page = open_page("docs/cloud.md")
    send = mirror(lab, page.host, "ens6")
    source, target = "10.0.2.20", "10.0.1.10"
    page.host.run(
        f"ip link set ens6 address 02:aa:00:00:00:01; ip address add {target}/16 dev ens6;"
        f"ip neighbour add {source} lladdr 02:aa:00:00:00:02 dev ens6"
    )
    lookup = real_traffic.dns_lookup(source)
    page.start("headgate -i")
    page.start("tcpdump", once_read(page.host, send, [frames.vxlan(f, source, target) for f in lookup]))
    send([frames.vxlan(lookup[0], "100.64.0.7", "10.0.1.11")])
    page.look("status")


@pytest.mark.needs("curl", "openssl", "tcpdump")
def test_cutting_ciphertext(lab, open_page):
    page = open_page("docs/ciphertext.md")
    recording = real_traffic.Recording(lab)
    recording.curl("https", recording.tls_server(), 443, 1_000_000)
    traffic = recording.finish()
    pcap.write(page.host.folder / "sample.pcap", traffic)
    page.run("headgate-split", counts=False)
    assert len(pcap.read(page.host.folder / "kept/sensor-0.pcap")) < len(traffic) / 2

    send = mirror(lab, page.host)
    page.start("headgate -c")
    for feed in ("ids", "flows"):
        page.host.start(f"headgatectl run {feed} -- tcpdump -w /dev/null -i feed:{feed}")
    await_states(page.host, "up", "up")
    send(traffic)
    page.look("status", counts=False)
    wait_until(lambda: ledger(page.host)["sensors"][1]["delivered"] == len(traffic), "the whole download")
    page.run("shunt add")
    page.run("shunt list")
    page.run_quoted("headgatectl reload")


@pytest.mark.needs("tcpdump", "tshark")
def test_a_missed_alert(lab, open_page):
    page = open_page("docs/missed-alert.md")
    send = mirror(lab, page.host)
    page.host.write("/etc/headgate/drop.rules", "drop port 873 log\n")
    forwarding(
        daemon := page.host.start(
            "headgate -i eth1 -s feed:ids1,size=2M --rules /etc/headgate/drop.rules --history history"
        )
    )
    reader = page.host.start("headgatectl run ids1 -- tcpdump -w /dev/null -i feed:ids1")
    await_states(page.host, "up")
    # The daemon finds the whole download waiting, so it sheds before it can take the sensor for down.
    for process in (reader, daemon):
        process.signal(signal.SIGSTOP)
    whole = frames.conversation(CLIENT, SERVER, 40312, 80, REQUEST, bytes(3_000_000))
    # Without the client's ACKs, the first frame to be shed is always the server's.
    download = whole[:5] + whole[5:-3:2]
    send(download)
    daemon.signal(signal.SIGCONT)
    wait_until(lambda: ledger(page.host)["received"] == len(download), "the download")
    reader.signal(signal.SIGCONT)
    await_states(page.host, "up")

    page.look("status", counts=False)
    page.look("history", counts=False)
    page.look("flows", counts=False)
    loss = page.run_quoted("headgatectl explain 10.0.0.5:40312 172.16.0.1:80 tcp")
    assert re.search(r"lost [\d,]+ frames on the way to ids1", loss)
    page.run("explain")

    def back_up_until_captured(capture):
        backup = frames.tcp(CLIENT, SERVER, 40400, 873, flags=frames.SYN)
        wait_until(lambda: send([backup]) or not capture.alive(), "the capture's end")

    page.start("capture", back_up_until_captured).succeed()
    page.run("tshark")


@pytest.mark.needs("tshark")
def test_rehearsing_a_missed_alert(lab):
    """No tool is started, so the queues fill however fast the machine is."""
    page = Page(lab, "docs/missed-alert.md")
    page.host = start_server_without_a_mirror(lab).host
    capture = page.start_quoted("headgatectl capture --dropped -c 1 -w lost.pcapng")
    capture.wait_for_output("capturing")
    page.run_quoted("headgate-gen -o lo --mix elephants -t 5s")
    capture.succeed()
    comment = page.host.run("tshark -r lost.pcapng -T fields -e frame.comment")
    assert re.search(r"dropped: \w+; sensor \w+", comment), comment
    _, *connections = page.run_quoted("headgatectl flows --limit 3").splitlines()
    assert len(connections) == 3
    source, destination, protocol, *_ = connections[0].split()
    assert "It has lost" in page.host.run(f"headgatectl explain {source} {destination} {protocol}")
    assert "began to lose frames" in page.host.run(f"headgatectl history {source.rpartition(':')[0]}")


def test_upgrading(lab, open_page):
    page = open_page("docs/upgrading.md")
    page.host.write("/etc/headgate/headgate.yaml", "input: eth1\nsensors: [suricata:ids, ring:probe]\n")
    page.run("--check")
    mirror(lab, page.host)
    forwarding(page.host.start("headgate -c /etc/headgate/headgate.yaml"))
    page.look("status")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (page, *target.partition("#")[::2])
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
    ]
    assert len(links) > 50
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name}: {path}"
        assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_every_man_page_is_built_and_every_one_that_is_named_exists():
    pages = list(ROOT.glob("docs/man/*.scd"))
    names = {page.stem for page in pages}
    assert set(re.findall(r"'(headgate.*)',", (ROOT / "docs/man/meson.build").read_text())) == names
    for page in [*pages, *ROOT.glob("docs/*.md"), *ROOT.glob("configs/*.y*ml"), *ROOT.glob("configs/*/*.in")]:
        for name, section in re.findall(r"(headgate[\w.-]*)\*?\((\d)\)", page.read_text()):
            assert f"{name}.{section}" in names, page.name
