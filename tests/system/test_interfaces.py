"""Kernel interfaces as inputs and outputs."""

import fcntl
import platform
import re
import signal
import socket
import struct
import threading
from contextlib import closing, contextmanager

import pytest
from scapy.layers import inet6, vxlan  # noqa: F401
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from lab import Counter, LabError, Network, Suricata, af_packet, drops, frames, pcap, program, samples, sensor
from wiring import SMALL

PACKET_OUTGOING = 4


def datagram(size, number=0):
    return frames.udp(*frames.hosts(number), 4000, 5000, bytes(index % 251 for index in range(size - 42)))


def recording(lab, *options, ports=(), lcores=1):
    """A daemon with one pcap sensor, and that sensor's file."""
    capture = lab.path("sensor.pcap")
    return lab.daemon(*options, "-s", f"pcap:{capture}", SMALL, ports=ports, lcores=lcores), capture


def wait_for_link(daemon, state):
    daemon.wait_for(lambda ledger: ledger["inputs"][0]["link"] == state, f"the link to be {state}")


def test_frames_arrive_byte_for_byte_without_flags_or_hugepages(lab):
    mirror = lab.network.cable("mirror")
    capture, control = lab.path("sensor.pcap"), lab.path("control")
    script = 'umount -a -t hugetlbfs && ! grep hugetlbfs /proc/mounts && exec "$@"'
    command = [program("headgate"), "-i", mirror.far, "-s", f"pcap:{capture}", "--control", control]
    daemon = lab.start("unshare", "--mount", "sh", "-c", script, "sh", *command)
    daemon.wait_for_output("forwarding")

    sizes = [datagram(size) for size in (60, 1514, *range(1900, 1930), 2048, 2049, 9000, 9208)]
    dot1ad = [frame[:12] + b"\x88\xa8\xe0\x07" + frame[12:] for frame in sizes]
    tagged = [frames.tagged(frame, *tags) for frame in sizes for tags in ([0], [5, 6])]
    pieces = frames.fragments(datagram(4042), 1480, 1) + frames.fragments(datagram(4042), 1480, 2)[:2]
    traffic = [*sizes, *dot1ad, *tagged, *pieces, datagram(9216), frames.MACS + b"\x12\x34"]
    with lab.network.socket(mirror.near) as link:
        for frame in traffic:
            link.send(frame)
    size = pcap.FILE_HEADER.size + sum(pcap.RECORD.size + len(frame) for frame in traffic)
    daemon.wait_for(lambda: capture.stat().st_size >= size, "every frame")
    daemon.stop()
    assert pcap.read(capture) == traffic


@pytest.mark.parametrize("arguments", ["", ",framesz=2048,blocksz=4096,qdisc_bypass=0"])
def test_dpdks_spelling_delivers_a_long_frame_whole_or_counts_it(lab, arguments):
    mirror = lab.network.cable("mirror", 20000)
    daemon, capture = recording(
        lab, "-i", "net_af_packet0", ports=[f"net_af_packet0,iface=mirror{arguments}"]
    )
    whole = [frames.tcp(*frames.hosts(0), 1, 2, bytes(size)) for size in (1400, 2896, 8900, 9162)]
    oversize = [frames.tcp(*frames.hosts(0), 1, 2, bytes(size)) for size in (9163, 19000)]
    assert drops(lab.send(mirror.near, oversize + whole, daemon)) == {"oversize": 2}
    daemon.stop()
    assert pcap.read(capture) == whole


@pytest.mark.parametrize("driver", ["af_packet", "af_xdp", "tap"])
def test_what_overflows_its_ring_is_missed(lab, driver):
    mirror = lab.network.cable("mirror", 1500)
    port, entrance = {
        "af_packet": (af_packet(mirror.far, frames=512), mirror.near),
        "af_xdp": (f"net_af_xdp0,iface={mirror.far}", mirror.near),
        "tap": ("net_tap0,iface=tapped", "tapped"),
    }[driver]
    daemon = lab.daemon("-i", 0, "-s", "ring:r", ports=[port])
    daemon.process.signal(signal.SIGSTOP)
    with lab.network.socket(entrance) as link:
        for _ in range(5000):
            link.send(frames.udp("10.0.0.1", "10.0.0.2", 1, 2))
    daemon.process.signal(signal.SIGCONT)
    ledger = daemon.wait_for(lambda ledger: ledger["received"] + ledger["missed"] == 5000, "every frame")
    assert ledger["missed"] == ledger["inputs"][0]["missed"] > 0


def test_an_af_xdp_input_must_read_every_queue(lab):
    lab.network.ip("link add name wide numrxqueues 2 type veth peer name other", "link set dev wide up")
    lab.run("ethtool", "-L", "wide", "rx", 2)
    with pytest.raises(LabError, match="reads 1 of the 2 queues of wide"):
        lab.daemon("-i", 0, "-s", "ring:r", ports=["net_af_xdp0,iface=wide"])
    lab.run("ethtool", "-L", "wide", "rx", 1)
    daemon = lab.daemon("-i", 0, "-s", "ring:r", ports=["net_af_xdp0,iface=wide"])
    assert daemon.stats()["missed"] == 0


def test_the_nics_own_overruns_and_errors_are_missed_once_each(lab):
    """A veth has no overruns, so the daemon is shown a folder in place of the driver's counters."""
    mirror, shown = lab.network.cable("mirror"), lab.path("net")
    statistics = shown / mirror.far / "statistics"
    statistics.mkdir(parents=True)
    (shown / mirror.far / "ifindex").write_text(lab.network.ip(f"link show {mirror.far}").partition(":")[0])

    def report(**counts):
        for name, count in counts.items():
            lab.write("count", f"{count}\n").replace(statistics / f"rx_{name}_errors")

    (shown / mirror.far / "device").mkdir()
    (shown / mirror.far / "mtu").write_text("1500\n")
    report(missed=100, fifo=100, over=5000, length=50, crc=50)
    daemon, _ = recording(lab, "-i", mirror.far)
    daemon.stop()
    script = 'mount --bind "$0" /sys/class/net && exec "$@"'
    daemon.command = ["unshare", "--mount", "sh", "-c", script, shown, *daemon.command]
    daemon.start()
    assert daemon.stats()["missed"] == 0
    report(missed=107, fifo=107)
    daemon.wait_for(lambda ledger: ledger["missed"] == 7, "the overruns")
    report(fifo=110)
    daemon.wait_for(lambda ledger: ledger["missed"] == 10, "those that only one counter shows")
    report(length=53, crc=52)
    daemon.wait_for(lambda ledger: ledger["missed"] == 15, "frames that are too long or damaged")
    assert "Nothing lost" not in daemon.ctl("status")
    assert "cannot receive jumbo frames: its MTU is 1500" in daemon.process.output()


def test_long_frames_that_find_no_room_are_missed_and_never_cut(lab):
    mirror = lab.network.cable("mirror")
    daemon, capture = recording(lab, "-i", mirror.far)
    daemon.process.signal(signal.SIGSTOP)
    frame = datagram(9000)
    with lab.network.socket(mirror.near) as link:
        for _ in range(5000):
            link.send(frame)
    daemon.process.signal(signal.SIGCONT)
    ledger = daemon.wait_for(lambda ledger: ledger["received"] + ledger["missed"] == 5000, "every frame")
    assert ledger["missed"] > 0
    daemon.stop()
    assert set(pcap.read(capture)) == {frame}


def test_several_lcores_share_an_interface_and_each_gets_the_connections_that_it_owns(lab, mode):
    mirror = lab.network.cable("mirror")
    options = ["--rx-lcores=3"] if mode == "pipeline" else []
    daemon, capture = recording(lab, "-i", mirror.far, "--mode", mode, *options, lcores=3 + 2 * len(options))
    traffic = frames.interleave(samples.leaks(100))
    ledger = lab.send(mirror.near, traffic, daemon)
    readers = [lcore["packets"] for lcore in ledger["lcores"][:3]]
    assert min(readers) > len(traffic) / 6
    assert sum(readers) == len(traffic)  # no frame changes lcores
    pieces = frames.fragments(datagram(4042), 1480, 1) + frames.fragments(datagram(4042), 1480, 2)[:2]
    lab.send(mirror.near, pieces, daemon)
    daemon.stop()
    got = pcap.read(capture)
    assert frames.by_connection(got[: len(traffic)]) == frames.by_connection(traffic)
    assert got[len(traffic) :] == pieces


def with_ip_options(frame):
    length = (int.from_bytes(frame[16:18], "big") + 4).to_bytes(2, "big")
    return frame[:14] + b"\x46\0" + length + frame[18:34] + b"\1\1\1\0" + frame[34:]


def with_extensions(frame, *kinds):
    """An untagged IPv6 frame with these extension headers, of 16 bytes each."""
    chain = b"".join(bytes([following, 1]) + bytes(14) for following in (*kinds[1:], frame[20]))
    length = (int.from_bytes(frame[18:20], "big") + len(chain)).to_bytes(2, "big")
    return frame[:18] + length + bytes([kinds[0]]) + frame[21:54] + chain + frame[54:]


def test_one_lcore_reads_all_that_may_be_a_tunnel_and_tcp_keeps_its_lcore(lab):
    mirror = lab.network.cable("mirror")
    daemon, _ = recording(lab, "-i", mirror.far, "--mode=pipeline", "--rx-lcores=2", lcores=5)

    def read_by_second(traffic):
        before = daemon.stats()["lcores"][1]["packets"]
        return lab.send(mirror.near, traffic, daemon)["lcores"][1]["packets"] - before

    def in_every_form(make, *ports):
        ipv4 = [make(*frames.hosts(number), *ports, bytes(100)) for number in range(16)]
        ipv6 = [make(f"fd00::{number:x}", "fd00::1:0", *ports, bytes(100)) for number in range(16)]
        first, later = zip(*(frames.fragments(frame, 64, 7) for frame in ipv4 + ipv6), strict=True)
        extended = [with_extensions(frame, socket.IPPROTO_HOPOPTS, socket.IPPROTO_DSTOPTS) for frame in ipv6]
        return [
            ipv4 + ipv6,
            first,
            later,
            [*(frames.tagged(with_ip_options(f), 5, 6) for f in ipv4), *extended],
        ]

    for ports in ((50000, 4789), (6081, 50000), (50000, 4800)):
        assert [read_by_second(form) for form in in_every_form(frames.udp, *ports)] == [0] * 4
    whole, *others = [read_by_second(form) for form in in_every_form(frames.tcp, 50000, 80)]
    assert 0 < whole < 32 and others == [whole] * 3


def test_a_tunnel_in_fragments_stays_in_order_on_several_lcores(lab, mode):
    mirror = lab.network.cable("mirror")
    options = ["--rx-lcores=2"] if mode == "pipeline" else []
    daemon, capture = recording(lab, "-i", mirror.far, "--mode", mode, *options, lcores=2 + 3 * len(options))
    connections = []
    for number in range(16):
        connections.append([])
        for turn in range(10):
            inner = frames.udp(*frames.hosts(number), 4000, 5000, bytes([turn]) * 100)
            frame = frames.vxlan(inner, f"10.9.{number}.1", "10.9.99.2")
            connections[-1] += frames.fragments(frame, 104, turn) if turn % 2 else [frame]
    traffic = frames.interleave(connections)
    daemon.process.signal(signal.SIGSTOP)
    with lab.network.socket(mirror.near) as link:
        for frame in traffic:
            link.send(frame)
    daemon.process.signal(signal.SIGCONT)
    daemon.rest(len(traffic))
    daemon.stop()
    got = pcap.read(capture)
    for sent in connections:
        assert [frame for frame in got if frame in sent] == sent


def test_both_directions_are_read_but_not_headgates_own_frames(lab):
    cable = lab.network.cable("only")
    daemon = lab.daemon("-i", cable.far, "-s", f"port:{cable.far}", SMALL, ports=[])
    with lab.network.socket(cable.near, receive=True) as tool:
        tool.settimeout(60)
        lab.send(cable.near, [datagram(100)], daemon)
        ledger = lab.send(cable.far, [datagram(200)], daemon)
        arrived = []
        while len(arrived) < 3:
            frame, address = tool.recvfrom(2000)
            arrived += [len(frame)] * (address[2] != PACKET_OUTGOING)
    assert arrived == [100, 200, 200]
    assert ledger["received"] == daemon.rest()["received"] == 2


def test_a_frame_that_an_output_cannot_send_is_counted_and_holds_up_no_other(lab):
    mirror, tool = lab.network.cable("mirror"), lab.network.cable("tool", 1500)
    daemon = lab.daemon("-i", mirror.far, "-s", f"port:{tool.far},name=tool", SMALL, ports=[])
    ledger = lab.send(mirror.near, [datagram(3000), datagram(100)] * 100, daemon)
    assert drops(ledger) == {"default.send_failed": 100}
    assert sensor(ledger, "tool")["delivered"] == 100


@pytest.mark.parametrize("lcores", [1, 2])
def test_carrier_is_followed_and_an_interface_that_returns_is_read_again(lab, lcores):
    mirror = lab.network.cable("mirror")
    lab.network.ip(f"link set {mirror.far} down")
    daemon, capture = recording(lab, "-i", mirror.far, lcores=lcores)
    traffic = [datagram(3000 if number % 2 else 100, number) for number in range(20)]
    wait_for_link(daemon, "down")
    assert "Nothing lost" in daemon.ctl("status")
    for end in (mirror.far, mirror.near, mirror.far):
        lab.network.ip(f"link set {end} down")
        wait_for_link(daemon, "down")
        lab.network.ip(f"link set {end} up")
        wait_for_link(daemon, "up")
        lab.send(mirror.near, traffic, daemon)
    for _ in range(2):
        lab.network.ip(f"link delete {mirror.far}")
        wait_for_link(daemon, "down")
        lab.network.cable("mirror")
        wait_for_link(daemon, "up")
        assert drops(lab.send(mirror.near, traffic, daemon)) == {}
    assert "promiscuity 1" in lab.network.run("ip", "-details", "link", "show", mirror.far)
    assert daemon.ctl("status").splitlines()[1:3] == [
        "No loss counted, 100 received",
        f"Frames may be missing: {mirror.far} has lost its link or promiscuous mode 4 times",
    ]
    daemon.stop()
    assert sorted(pcap.read(capture)) == sorted(5 * traffic)


def fetch_passwords(lab, far, server):
    """A real connection from the other namespace to this one, which answers in super-frames."""
    body = b"#" * 300_000 + b"root:x:0:0:"
    family = socket.AF_INET6 if ":" in server else socket.AF_INET
    with lab.network.entered():
        listener = socket.create_server((server, 80), family=family)
    with far.entered():
        client = socket.create_connection((server, 80), timeout=60)
    with listener, client, listener.accept()[0] as accepted:
        client.sendall(b"GET /etc/passwd HTTP/1.1\r\nHost: example.org\r\n\r\n")
        accepted.recv(1000)
        answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body
        sender = threading.Thread(target=accepted.sendall, args=[answer])
        sender.start()
        with client.makefile("rb") as stream:
            assert stream.read(len(answer)) == answer
        sender.join()


# The mark ends the answer, so Suricata finds it only if it takes every segment: it checks their checksums.
END_OF_ANSWER = (
    'alert tcp any 80 -> any any (msg:"end"; flow:established,only_stream; content:"#root:x:0:0:"; sid:3;)'
)


def join_hosts(lab, far, tunnel):
    """Make the lab 10.0.0.1 and fd00::1, and far 10.0.0.2 and fd00::2, on a veth or in VXLAN over it."""
    lab.network.plug("wire", far, ("192.168.0.1/24", "192.168.0.2/24"))
    for network, own, other in ((lab.network, 1, 2), (far, 2, 1)):
        device = "overlay" if tunnel else "wire"
        if tunnel:
            network.ip(f"link add overlay up type vxlan id 7 remote 192.168.0.{other} dev wire {tunnel}")
        network.run("sysctl", f"net.ipv6.conf.{device}.disable_ipv6=0")
        network.ip(
            f"address add 10.0.0.{own}/24 dev {device}", f"address add fd00::{own}/64 dev {device} nodad"
        )


@pytest.mark.needs("suricata")
@pytest.mark.parametrize("tunnel", ["", "dstport 4789 udpcsum", "dstport 4789 noudpcsum", "dstport 8472"])
def test_the_kernels_own_traffic_with_its_offloads_raises_its_alerts(lab, tunnel):
    with closing(Network()) as far:
        join_hosts(lab, far, tunnel)
        capture = lab.path("sensor.pcap")
        # Suricata knows VXLAN only on its standard port.
        options = ["--decap"] if "8472" in tunnel else []
        daemon = lab.daemon("-i", "wire", "-s", f"pcap:{capture}", *options, SMALL, ports=[])
        for server in ("10.0.0.1", "fd00::1"):
            fetch_passwords(lab, far, server)
        assert drops(daemon.rest(2 * 300_000 // 1460)) == {}
        daemon.stop()
    assert max(map(len, pcap.read(capture))) in range(1450, 1515)
    alerts = Suricata.on_file(lab, capture, lab.write("end.rules", END_OF_ANSWER))
    assert sorted(alert.source for alert in alerts) == ["10.0.0.1", "fd00::1"]


needs_described_udp = pytest.mark.skipif(
    tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 2), reason="needs Linux 6.2"
)


def exchange_joined_udp(lab, far, server_address, batches):
    udp_segment, family = 103, socket.AF_INET6 if ":" in server_address else socket.AF_INET
    with lab.network.entered():
        server = socket.socket(family, socket.SOCK_DGRAM)
    with far.entered():
        client = socket.socket(family, socket.SOCK_DGRAM)
    with server, client:
        server.bind((server_address, 443))
        server.settimeout(60)
        for datagrams in batches:
            client.setsockopt(socket.SOL_UDP, udp_segment, len(datagrams[0]))
            client.sendto(b"".join(datagrams), (server_address, 443))
            assert [server.recv(2000) for _ in datagrams] == datagrams


def udp_to_443(capture):
    """The payloads, from frames whose lengths and checksums are as scapy would make them."""
    payloads = []
    for frame in pcap.read(capture):
        layers = Ether(frame)
        inner = layers.getlayer(UDP, dport=443)
        if inner is not None:
            payloads.append(bytes(inner.payload))
            for layer in layers.iterpayloads():
                for field in ("len", "plen", "chksum"):
                    layer.fields.pop(field, None)
                layer.raw_packet_cache = None
            assert bytes(layers) == frame
    return payloads


@needs_described_udp
@pytest.mark.parametrize("tunnel", ["", "dstport 4789 udpcsum"], ids=["plain", "vxlan"])
def test_joined_udp_arrives_as_the_datagrams_that_were_sent(lab, tunnel):
    sizes = [[1200] * 40 + [37], [1350] * 3, [300, 300, 1]]
    batches = [[bytes([0x80 + number]) * size for number, size in enumerate(batch)] for batch in sizes]
    batches.append([b"the last one"])
    with closing(Network()) as far:
        join_hosts(lab, far, tunnel)
        daemon, capture = recording(lab, "-i", "wire")
        for server in ("10.0.0.1", "fd00::1"):
            exchange_joined_udp(lab, far, server, batches)
        sent = [datagram for batch in batches for datagram in batch] * 2
        daemon.wait_for(lambda _: capture.read_bytes().count(b"the last one") == 2, "the end of the traffic")
        assert drops(daemon.rest()) == {}
        daemon.stop()
    assert udp_to_443(capture) == sent


GSO_FRAGMENTS, GSO_DATAGRAMS = 3, 5


def joined_by(kind, size):
    """The virtio_net_hdr of UDP over IPv4 whose checksum is still to be made."""
    return struct.pack("=BBHHHH", 1, kind, 42, size, 34, 6)


@contextmanager
def guest_tap(lab):
    """The far side of the tap "guest", where each frame is written after its virtio_net_hdr."""
    tunsetiff, tap_with_descriptions = 0x400454CA, 0x5002
    with lab.network.entered(), open("/dev/net/tun", "wb", buffering=0) as guest:
        fcntl.ioctl(guest, tunsetiff, struct.pack("16sH", b"guest", tap_with_descriptions))
        lab.network.ip("link set dev guest up")
        yield guest


@pytest.mark.parametrize("lcores", [1, 2])
def test_a_joined_frame_that_the_kernel_cannot_describe_costs_no_frame(lab, lcores):
    """A virtual machine may hand its tap a UDP datagram that is still to be fragmented."""
    with guest_tap(lab) as guest:
        daemon, capture = recording(lab, "-i", "guest", "--mode=parallel", lcores=lcores)
        traffic = [datagram(size, number) for number, size in enumerate([3000, 100, 100] * 20)]
        for frame in traffic:
            guest.write((joined_by(GSO_FRAGMENTS, 1000) if len(frame) > 100 else bytes(10)) + frame)
        assert drops(daemon.rest(len(traffic))) == {}
        daemon.stop()
    assert sorted(frame[42:] for frame in pcap.read(capture)) == sorted(frame[42:] for frame in traffic)


@needs_described_udp
@pytest.mark.parametrize("lcores", [1, 2])
def test_a_backlog_of_joined_udp_is_cut_among_frames_that_have_no_description(lab, lcores):
    sizes = [*range(1000, 1030), 1000, 1000]
    with guest_tap(lab) as guest:
        daemon, capture = recording(lab, "-i", "guest", "--mode=parallel", lcores=lcores)
        daemon.process.signal(signal.SIGSTOP)
        for size in sizes:
            guest.write(joined_by(GSO_FRAGMENTS, 1000) + datagram(3000))
            guest.write(joined_by(GSO_DATAGRAMS, size) + datagram(42 + 10 * size))
        daemon.process.signal(signal.SIGCONT)
        assert drops(daemon.rest(11 * len(sizes))) == {}
        daemon.stop()
    expected = [length for size in sizes for length in [3000] + [42 + size] * 10]
    assert sorted(map(len, pcap.read(capture))) == sorted(expected)


def test_a_joined_frame_of_over_64_kb_counts_as_the_many_frames_that_it_was(lab):
    with guest_tap(lab) as guest:
        daemon, _ = recording(lab, "-i", "guest")
        guest.write(bytes(10) + datagram(100) + bytes(100_000))
        guest.write(bytes(10) + datagram(100))
        assert daemon.rest(1)["missed"] in range(50, 70)


def test_the_generator_sends_on_an_interface(lab):
    mirror = lab.network.cable("mirror")
    daemon = lab.daemon("-i", mirror.far, "-s", "ring:r", SMALL, ports=[])
    counter = Counter(daemon, "r")
    lab.run(
        program("headgate-gen"), *lab.eal(), "--no-huge", "-m", "128", "--", "-o", mirror.near, "--count=200"
    )
    assert daemon.rest(200)["received"] == counter.finish()["r"].packets == 200


@pytest.mark.parametrize(
    ("flags", "name", "message"),
    [
        ([], "absent0", "there is no port 'absent0'; name a kernel interface"),
        ([], "routed", "the interface routed carries no Ethernet frames"),
        (["--vdev=net_af_packet0,iface=absent0"], "0", "there is no interface absent0"),
        (["--vdev=net_af_packet0"], "0", "--vdev net_af_packet0: it names no interface"),
        (["--vdev=net_af_packet0,iface=lo,qpairs=0"], "0", "--vdev net_af_packet0: qpairs: '0' is not"),
        (["--vdev=net_af_packet0,iface=lo,size=1"], "0", "'size' is unknown; write iface,"),
    ],
)
def test_a_bad_interface_is_refused(lab, flags, name, message):
    lab.network.ip("tuntap add routed mode tun")
    daemon = lab.start(program("headgate"), *lab.eal(), *flags, "--", "-i", name, "-s", "pcap:out.pcap")
    assert daemon.wait() == 2
    assert message in daemon.output()


def test_the_missing_capability_is_named(lab):
    command = [program("headgate"), *lab.eal(), "--", "-i", "lo", "-s", "pcap:out.pcap"]
    daemon = lab.start("setpriv", "--bounding-set=-net_raw", *command)
    assert daemon.wait() == 1
    assert "this needs root or CAP_NET_RAW" in daemon.output()
