"""A daemon that keeps a history, and the reading of that history."""

import json
import subprocess
from datetime import datetime

from lab import af_packet, program
from wiring import SINK, SMALL

SERVER = "172.16.0.1"


def ctl(*words, status=0, zone="UTC"):
    command = [program("headgatectl"), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env={"TZ": zone}, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def records(path, *words, event=None):
    found = map(json.loads, ctl("history", "--history", path, "--json", *words).splitlines())
    return [record for record in found if event in (None, record["event"])]


def seconds(record):
    return datetime.fromisoformat(record["time"]).timestamp()


def files_of(path):
    return sorted(path.parent.glob(f"{path.name}*"))


class Box:
    """A daemon with a history, and a cable to its input."""

    def __init__(self, lab, *options, rules="drop log\n", path=None, lcores=1):
        self.lab, self.path = lab, path or lab.path("history.jsonl")
        self.rules = lab.write("site.rules", rules)
        self.mirror = lab.network.cable("mirror")
        common = ["-i", 0, SMALL, "--rules", self.rules, "--history", self.path]
        ports = [af_packet(self.mirror.far)]
        self.daemon = lab.daemon(*common, *(options or ["-s", SINK]), ports=ports, lcores=lcores)

    def send(self, traffic, read=True):
        return self.lab.send(self.mirror.near, traffic, self.daemon, read, window=256 if read else 1000)

    def await_history(self, condition):
        return self.daemon.wait_for(lambda now: condition(now["history"]), "the history")["history"]

    def hosts_on(self, name):
        for number in range(1, 250):
            answer = self.daemon.request("explain", source=f"10.0.0.{number}", destination=SERVER)
            if answer["groups"]["default"]["sensor"] == name:
                yield f"10.0.0.{number}"


STOP = '{"time":"2020-06-01T12:00:00.000000Z","event":"stop","version":1}\n'
