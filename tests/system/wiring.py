"""What tests of running programs share: traffic, control frames, a lossy cable, reloads and restarts."""

import json
import select
import socket
import struct
import threading

from lab import frames, program, sensor
from lab.process import PATIENCE

WRAPPED, CONTROL = 0xF1F0, 0xF1F1
PROBE, ANSWER, PIECE = 1, 2, 3
READY = 1
SMALL = "--flows=16k"
SINK = "tap:sink,health=off"
SO_RCVBUFFORCE = 33


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def ethertype(frame):
    return int.from_bytes(frame[12:14], "big")


def control(macs, kind, body, version=1, length=None):
    header = struct.pack("!HBBH", CONTROL, version, kind, length or 4 + len(body))
    return macs + header + body


def is_control(frame, kind):
    return ethertype(frame) == CONTROL and frame[15] == kind


def listen(lab, interface):
    link = lab.network.socket(interface, receive=True)
    link.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
    link.settimeout(PATIENCE)
    return link


def datagrams(count, first=0, size=0):
    return [frames.udp(*frames.hosts(first + number), 4000, 5000, bytes(size)) for number in range(count)]


def conversations(count, first=0):
    return [frames.conversation(*frames.hosts(first + number), 40000, 80) for number in range(count)]


def total(ledger, field):
    return sum(entry[field] for entry in ledger["sensors"])


def status(primary):
    """The ledger with the loss that `headgatectl status` works out."""
    return json.loads(primary.ctl("status", "--json"))


def await_sensor(primary, name, **expected):
    """Returns the sensor's entry in the ledger, once it has these values."""
    ledger = primary.wait_for(lambda now: expected.items() <= sensor(now, name).items(), f"{name} {expected}")
    return sensor(ledger, name)


class Background(threading.Thread):
    """Runs during a with statement. Its run must return once self.ended is true."""

    ended = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ended = True
        self.join()


class Patch(Background):
    """Joins two interfaces, and loses the frames for which self.loses is true."""

    def __init__(self, lab, *interfaces):
        super().__init__()
        self.links = [listen(lab, interface) for interface in interfaces]
        self.loses = lambda frame: False

    def run(self):
        while not self.ended:
            for link in select.select(self.links, [], [], 0.05)[0]:
                frame = link.recv(16384)
                if not self.loses(frame):
                    self.links[link is self.links[0]].send(frame)

    def __exit__(self, *_):
        super().__exit__()
        for link in self.links:
            link.close()


class Reloadable:
    """A daemon whose sensors are in a file, and in one group."""

    def __init__(self, lab, sensors, *options, ports, lcores=1):
        self.file = lab.write("headgate.yaml", json.dumps({"groups": {"default": {"sensors": sensors}}}))
        self.daemon = lab.daemon("-c", self.file, SMALL, *options, ports=ports, lcores=lcores)

    def reload(self, sensors, status=0):
        self.file.write_text(json.dumps({"groups": {"default": {"sensors": sensors}}}))
        return self.daemon.ctl("reload", status=status)


def disguised_counter(daemon, ring):
    """The command of a reader that the primary cannot know by its name."""
    link = daemon.lab.path("reader")
    link.symlink_to(program("headgate-count"))
    return [link, *daemon.lab.eal(daemon.prefix), "--", "-r", ring]


def crash_and_restart(daemon):
    daemon.process.kill()
    daemon.start()


def draining(daemon):
    return [entry["name"] for entry in daemon.stats()["sensors"] if entry["state"] == "draining"]
