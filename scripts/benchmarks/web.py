"""A web-like mix: real connections of several sizes, repeated between many hosts."""

import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lab import Lab, frames, pcap
from lab.real_traffic import Recording

from .testbed import Testbed

# Of every hundred connections, how many are of each kind, and how many fetch so many bytes.
KINDS = {"tls1_3": 60, "tls1_2": 15, "quic": 20, "http": 5}
SIZES = {3_000: 30, 10_000: 20, 30_000: 20, 100_000: 15, 400_000: 10, 3_000_000: 5}
CONCURRENT = 200


@cache
def _originals() -> dict[tuple[str, int], list[bytes]]:
    """The frames of one connection for each kind and size."""
    with Lab() as lab:
        recording = Recording(lab)
        servers = {kind: recording.tls_server(f"-{kind}") for kind in ("tls1_3", "tls1_2")}
        servers |= {"quic": recording.quic_server(), "http": recording.http_server(80)}
        for kind in KINDS:
            for size in SIZES:
                if kind == "quic":
                    recording.quic_client(servers[kind], size)
                elif kind == "http":
                    recording.curl("http", servers[kind], 80, size)
                else:
                    recording.curl("https", servers[kind], 443, size)
        recorded = [frame for frame in recording.finish() if frame[23] != frames.ICMP]
    *connections, _last_datagram = frames.by_connection(recorded).values()
    return dict(zip(((kind, size) for kind in KINDS for size in SIZES), connections, strict=True))


def _between(original: list[bytes], number: int) -> list[bytes]:
    """The connection between another pair of hosts. Its checksums were not right before either."""
    client, server = map(frames.address, frames.hosts(number))
    ends = {original[0][26:30]: client + server, original[0][30:34]: server + client}
    return [frame[:26] + ends[frame[26:30]] + frame[34:] for frame in original]


def _mix(connections: int) -> list[tuple[str, int]]:
    """Each kind and size in its exact share. Drawn by chance, the few long cleartext ones vary widely."""
    shares = [(kind, size) for kind in KINDS for size in SIZES for _ in range(KINDS[kind] * SIZES[size])]
    return [shares[(2 * number + 1) * len(shares) // (2 * connections)] for number in range(connections)]


def _frames(connections: int, seed: int) -> Iterator[bytes]:
    rng = random.Random(seed)
    mix = rng.sample(_mix(connections), connections)
    waiting = (iter(_between(_originals()[each], number)) for number, each in enumerate(mix))
    live = [connection for _, connection in zip(range(CONCURRENT), waiting, strict=False)]
    while live:
        turn = rng.randrange(len(live))
        if frame := next(live[turn], None):
            yield frame
        elif successor := next(waiting, None):
            live[turn] = successor
        else:
            del live[turn]


def capture(testbed: Testbed, connections: int) -> tuple[Path, int, int]:
    """A capture of so many connections, with its numbers of frames and of bytes."""
    path = testbed.cached_file(
        f"web-{connections}.pcap", lambda new: pcap.write(new, _frames(connections, testbed.settings.seed))
    )
    count = _count(path)
    return path, count, path.stat().st_size - pcap.FILE_HEADER.size - count * pcap.RECORD.size


@cache
def _count(path: Path) -> int:
    return len(pcap.read(path))
