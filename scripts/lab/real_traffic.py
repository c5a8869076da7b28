"""Records real clients and servers on the loopback interface of a lab's namespace.

The frames have the size of an Ethernet's, but no checksums, which the kernel leaves out there.
"""

import os
import random
import re
import socket
import sys
from itertools import count
from pathlib import Path

from . import frames, pcap
from .lab import Lab
from .process import LabError, Word
from .stock import Tcpdump

PROGRAMS = ("curl", "dropbear", "gtlsclient", "gtlsserver", "openssl", "ssh", "tcpdump")
NAME = "www.example.org"
TEXT = b"All of this is cleartext, and a sensor must see it. "
LAST_DATAGRAM = b"the recording ends here"


class Recording:
    """Each server gets an address of its own, by which its frames can be found afterwards."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._addresses = (f"127.0.1.{number}" for number in count(1))
        # Each CPU has its own queue on the loopback interface, so a second one would reorder the segments.
        self._on_one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
        lab.network.ip("link set lo mtu 1500")
        lab.network.run("ethtool", "-K", "lo", "tso", "off", "gso", "off", "tx-udp-segmentation", "off")
        self.key, self.certificate = lab.path("key.pem"), lab.path("certificate.pem")
        subject = ("-subj", f"/CN={NAME}", "-addext", f"subjectAltName=DNS:{NAME}")
        files = ("-keyout", self.key, "-out", self.certificate)
        lab.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)
        self._tcpdump = Tcpdump(lab, "lo", "-s", "1514")

    def file(self, size: int) -> str:
        """The name under which every server has a text of this size."""
        path = self.lab.folder / f"text-{size}"
        path.write_bytes((TEXT * (1 + size // len(TEXT)))[:size])
        return path.name

    def _run_client(self, *command: Word) -> str:
        return self.lab.run(*self._on_one_cpu, *command)

    def _serve(self, address: str, port: int, *command: Word) -> str:
        server = self.lab.start(*self._on_one_cpu, *command)
        sockets = ("ss", "-Hltun", "src", f"{address}:{port}")
        server.wait_for(lambda: self.lab.network.run(*sockets), "its socket")
        return address

    def tls_server(self, *options: Word, port: int = 443) -> str:
        address, files = next(self._addresses), ("-key", self.key, "-cert", self.certificate)
        return self._serve(
            address, port, "openssl", "s_server", "-accept", f"{address}:{port}", "-WWW", *files, *options
        )

    def tls_client(self, server: str, size: int, *options: Word) -> str:
        """Fetches a file, and returns what the client says of the session."""
        request = ("sh", "-c", f'printf "GET /{self.file(size)} HTTP/1.0\\r\\n\\r\\n" | "$@"', "sh")
        target = ("-connect", f"{server}:443", "-servername", NAME)
        return self._run_client(*request, "openssl", "s_client", "-ign_eof", *target, *options)

    def http_server(self, port: int) -> str:
        address = next(self._addresses)
        # Without a name of its own, the server would ask the DNS for one.
        program = "from http.server import *; from socketserver import *; "
        program += f"TCPServer(('{address}', {port}), SimpleHTTPRequestHandler).serve_forever()"
        return self._serve(address, port, sys.executable, "-c", program)

    def curl(self, scheme: str, server: str, port: int, size: int) -> None:
        options = ("-qsSfk", "--noproxy", "*", "--resolve", f"{NAME}:{port}:{server}", "-o", "/dev/null")
        self._run_client("curl", *options, f"{scheme}://{NAME}:{port}/{self.file(size)}")

    def quic_server(self, *options: Word) -> str:
        address, plain = next(self._addresses), ("-q", "-d", self.lab.folder)
        return self._serve(
            address, 443, "gtlsserver", *plain, *options, address, 443, self.key, self.certificate
        )

    def quic_client(self, server: str, size: int) -> None:
        plain = ("-q", "--exit-on-all-streams-close")
        self._run_client("gtlsclient", *plain, server, 443, f"https://{NAME}/{self.file(size)}")

    def ssh_key(self) -> Path:
        key = self.lab.path("identity")
        self.lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        return key

    def ssh_server(self, accepted: Path, port: int = 22) -> str:
        """A server in whose own mount namespace root's home holds nothing but the accepted key."""
        address, home, host_key = next(self._addresses), self.lab.path("home"), self.lab.path("host-key")
        (home / ".ssh").mkdir(parents=True, mode=0o700)
        (home / ".ssh/authorized_keys").write_text(accepted.with_suffix(".pub").read_text())
        self.lab.run("dropbearkey", "-t", "ed25519", "-f", host_key)
        private = ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" ~root && exec "$@"', home)
        options = ("-FEs", "-r", host_key, "-P", home / "pid", "-p", f"{address}:{port}")
        return self._serve(address, port, *private, "dropbear", *options)

    def ssh_client(
        self, server: str, keys: list[Path], command: str, *choices: str, upload: int = 0, port: int = 22
    ) -> None:
        """Tries the keys in turn, and runs the command with that many bytes as its input."""
        settings = ("IdentitiesOnly=yes", "IdentityAgent=none", "BatchMode=yes", "StrictHostKeyChecking=no")
        options = ["-Fnone", *choices, f"-oUserKnownHostsFile={self.lab.path('known')}", f"-p{port}"]
        options += [f"-o{setting}" for setting in settings] + [f"-i{key}" for key in keys]
        feed = ("sh", "-c", f'"$@" < {self.file(upload)} > /dev/null', "sh")
        self._run_client(*feed, "ssh", *options, f"root@{server}", command)

    def finish(self) -> list[bytes]:
        """Returns all frames so far."""
        with self.lab.network.entered(), socket.socket(type=socket.SOCK_DGRAM) as last:
            last.bind(("127.0.0.1", 0))
            last.sendto(LAST_DATAGRAM, last.getsockname())
            tcpdump = self._tcpdump.process
            tcpdump.wait_for(lambda: LAST_DATAGRAM in self._tcpdump.capture.read_bytes(), "the last frame")
        if not re.search(r"^0 packets dropped by kernel", tcpdump.stop(), re.MULTILINE):
            raise LabError("tcpdump lost frames")
        return pcap.read(self._tcpdump.capture)


def dns_lookup(client: str) -> list[bytes]:
    """A query for NAME, and its answer."""
    number = random.Random(1).randbytes(2)
    question = b"".join(bytes([len(label)]) + label.encode() for label in NAME.split(".")) + b"\0\0\1\0\1"
    answer = bytes.fromhex("c00c 0001 0001 0000003c 0004 c0000201")
    return [
        frames.udp(
            client, "10.0.0.53", 5300, 53, number + bytes.fromhex("0100 0001 0000 0000 0000") + question
        ),
        frames.udp(
            "10.0.0.53",
            client,
            53,
            5300,
            number + bytes.fromhex("8180 0001 0001 0000 0000") + question + answer,
        ),
    ]
