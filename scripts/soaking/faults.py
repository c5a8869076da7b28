"""What goes wrong."""

import math
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack

from lab import LabError, frames, sensor
from lab.lab import WINDOW

from .affinity import AffinityChecker
from .losses import LossChecker
from .site import FLOWS, Site

STALLED_CLIENTS = 16
# A connection that was reset keeps its entry for three seconds, and the sweep needs a moment more.
ENDED_MAKE_WAY_SECONDS = 5


class Faults:
    """Each lasts a moment, during which the connections and the losses are checked, and is then repaired."""

    def __init__(self, site: Site, affinity: AffinityChecker, losses: LossChecker) -> None:
        self.site, self.affinity, self.losses = site, affinity, losses
        self.daemon, self.rng = site.daemon, site.rng
        self.count = 0
        # The first agent is never ended, so that one shows its leaks over the whole run.
        self.mortal_agents = [*site.agents][1:]
        self.all: list[Callable[[], None]] = [
            self.reload,
            self.bad_reload,
            self.remove_sensor,
            self.add_ring,
            self.drain,
            self.kill_reader,
            self.pause_reader,
            self.fail_feed_reader,
            self.restart_beside_stopped_reader,
            self.return_readers_in_turn,
            self.kill_ids,
            self.end_agent,
            self.remove_dead_agent,
            self.return_agents_in_turn,
            self.stall_rules_clients,
            self.fill_table,
            self.flap_link,
            self.flap_leg,
            self.fill_disk,
        ]

    def inject(self, fault: Callable[[], None]) -> None:
        self.count += 1
        try:
            fault()
            self.wait_and_check()
        except LabError as error:
            raise LabError(f"in fault {self.count}, {fault.__name__}: {error}") from None
        # Counting the captures keeps the disks from filling by themselves.
        self.site.captures.count()

    def wait_and_check(self, excused: frozenset[str] = frozenset()) -> None:
        """The first check comes at once, before the daemon has noticed what has just happened."""
        for pause in (0, self.rng.uniform(0, 0.6)):
            time.sleep(pause)
            self.affinity.excused |= excused
            self.affinity.check()
        self.losses.check()

    def any_sensor(self, *groups: str) -> str:
        return self.rng.choice(
            [name for group in groups or self.site.sensors for name in self.site.sensors[group]]
        )

    def reload(self, without: str = "") -> None:
        self.site.configure(without)
        self.daemon.ctl("reload")

    def bad_reload(self) -> None:
        self.site.rules.write_text("drop nonsense\n")
        self.daemon.ctl("reload", status=2)

    def do_without(self, name: str) -> None:
        self.reload(without=name)
        self.wait_and_check(frozenset([name]))
        # Long enough for a tap or a feed to be closed.
        time.sleep(1)

    def remove_sensor(self) -> None:
        self.do_without(self.any_sensor("ids", "local", "feeds", "taps"))
        self.reload()

    def add_ring(self) -> None:
        self.site.sensors["local"]["c"] = "ring:c"
        self.reload()
        self.wait_and_check()
        if delivered := sensor(self.daemon.stats(), "c")["delivered"]:
            raise LabError(f"a ring that nothing reads got {delivered} frames")
        self.site.start_reader("c")
        self.daemon.wait_for_state("up", "c")
        self.wait_and_check()
        del self.site.sensors["local"]["c"]
        self.do_without("c")
        self.site.readers.pop("c").stop()

    def drain(self) -> None:
        name = self.any_sensor()
        self.daemon.ctl("drain", name)
        self.reload()
        self.wait_and_check()
        self.daemon.ctl("resume", name)

    def restart_reader(self, name: str) -> None:
        self.site.readers[name].kill()
        self.wait_and_check()
        self.site.start_reader(name)

    def kill_reader(self) -> None:
        self.restart_reader(self.any_sensor("local"))

    def pause_reader(self) -> None:
        process = self.rng.choice([*self.site.readers.values()])
        process.signal(signal.SIGSTOP)
        self.wait_and_check()
        process.signal(signal.SIGCONT)

    def fail_feed_reader(self) -> None:
        """It hangs, and is then killed and replaced."""
        name = self.any_sensor("feeds")
        self.site.readers[name].signal(signal.SIGSTOP)
        self.wait_and_check()
        self.restart_reader(name)

    def restart_beside_stopped_reader(self) -> None:
        stopped, neighbour = self.rng.sample([*self.site.sensors["local"]], 2)
        self.site.readers[stopped].signal(signal.SIGSTOP)
        self.restart_reader(neighbour)
        self.reload()
        self.wait_and_check(frozenset(self.site.sensors["local"]))
        self.site.readers[stopped].signal(signal.SIGCONT)
        self.daemon.wait_for_state("up", stopped, neighbour)
        self.wait_and_check(frozenset(self.site.sensors["local"]))

    def return_in_turn(self, group: str, start: Callable[[str], None]) -> None:
        """Bring back a group that is wholly down. The first sensor back must not keep every connection."""
        names = self.rng.sample([*self.site.sensors[group]], len(self.site.sensors[group]))
        self.daemon.wait_for_state("down", *names)
        self.wait_and_check()
        for name in names:
            opened = self.affinity.opened
            start(name)
            self.daemon.wait_for_state("up", name)
            self.wait_and_check(frozenset(names))
        self.affinity.check_spread(group, opened)

    def return_readers_in_turn(self) -> None:
        group = self.rng.choice(["local", "feeds"])
        for name in self.site.sensors[group]:
            self.site.readers[name].kill()
        self.return_in_turn(group, self.site.start_reader)

    def kill_ids(self) -> None:
        """The agent's flow exporter lives on, and must not keep the agent in use."""
        name = self.any_sensor("ids")
        self.site.readers[name].kill()
        self.affinity.check()
        self.daemon.wait_for_state("down", name)
        self.wait_and_check()
        self.site.start_reader(name)

    def restart_agent(self, name: str) -> None:
        self.site.readers[name].kill()
        if name in self.mortal_agents:
            self.site.agents[name].start()
        self.site.start_reader(name)

    def end_agent(self) -> None:
        name = self.rng.choice(self.mortal_agents)
        process = self.site.agents[name].process
        process.signal(self.rng.choice([signal.SIGKILL, signal.SIGTERM]))
        self.wait_and_check()
        if process.wait() not in (0, -signal.SIGKILL):
            raise process.failure("did not stop cleanly")
        self.restart_agent(name)

    def remove_dead_agent(self) -> None:
        """One reload takes it out, perhaps before its silence is noticed. Another adds it, still dead."""
        name = self.rng.choice(self.mortal_agents)
        self.site.agents[name].process.kill()
        self.affinity.send_traffic(range(self.affinity.opened - 30, self.affinity.opened))
        self.do_without(name)
        self.reload()
        self.wait_and_check()
        self.restart_agent(name)

    def return_agents_in_turn(self) -> None:
        for name, agent in self.site.agents.items():
            (agent.process if name in self.mortal_agents else self.site.readers[name]).kill()
        self.return_in_turn("ids", self.restart_agent)

    def stall_rules_clients(self) -> None:
        with ExitStack() as clients:
            for primary in self.site.primaries * STALLED_CLIENTS:
                client = clients.enter_context(socket.socket(socket.AF_UNIX))
                client.connect(str(primary.control))
                client.sendall(b'{"command": "rules"}\n')
            self.wait_and_check()

    def send_to_many(self, *flags: int) -> None:
        """Packets with these flags, from client and server in turn, in far more connections than fit."""
        for first in range(0, FLOWS * 7 // 4, WINDOW):
            ends = [frames.hosts(2_000_000 + first + number) for number in range(WINDOW)]
            for turn, flag in enumerate(flags):
                if turn % 2:
                    self.site.send([], [frames.tcp(b, a, 80, 4000, flags=flag) for a, b in ends])
                else:
                    self.site.send([frames.tcp(a, b, 4000, 80, flags=flag) for a, b in ends])

    def fill_table(self) -> None:
        self.affinity.no_room_until = math.inf
        self.send_to_many(frames.SYN, frames.SYN | frames.ACK, frames.ACK)
        self.daemon.wait_for(lambda now: now["flows"]["active"] > FLOWS * 0.8, "a full table")
        self.drain()
        self.send_to_many(frames.RST)
        self.affinity.no_room_until = time.monotonic() + ENDED_MAKE_WAY_SECONDS

    def flap_link(self) -> None:
        cable = self.rng.choice([self.site.cluster.uplink, *self.site.cluster.cables])
        self.site.lab.network.ip(f"link set dev {cable.near} down")
        self.wait_and_check()
        self.site.lab.network.ip(f"link set dev {cable.near} up")
        if cable == self.site.cluster.uplink:
            # The whole group was down, so its connections are spread afresh as the agents return.
            self.daemon.wait_for_state("up", *self.site.agents)
            self.wait_and_check(frozenset(self.site.agents))

    def flap_leg(self) -> None:
        leg = self.site.live_legs.pop(self.rng.randrange(2))
        self.site.lab.network.ip(f"link set dev {leg.near} down")
        self.wait_and_check()
        self.site.lab.network.ip(f"link set dev {leg.near} up")
        self.daemon.wait_for(lambda now: all(port["link"] == "up" for port in now["inputs"]), "the link")
        self.site.live_legs = [*self.site.legs]

    def fill_disk(self) -> None:
        filler, free = self.site.disk / "filler", os.statvfs(self.site.disk)
        subprocess.run(
            ["fallocate", "-l", str(free.f_bavail * free.f_bsize), filler], capture_output=True, check=False
        )
        self.wait_and_check()
        filler.unlink(missing_ok=True)

    def crash_daemon(self) -> None:
        """It is not in the rounds, where it would hide the daemon's leaks. Only rings need new readers."""
        drained = self.any_sensor("ids", "feeds", "disk", "taps")
        self.daemon.ctl("drain", drained)
        self.wait_and_check()
        self.daemon.process.kill()
        self.site.configure()
        self.daemon.start()
        self.affinity.forget()
        self.losses.forget()
        for name in self.site.sensors["local"]:
            self.site.readers[name].kill()
        self.return_in_turn("local", self.site.start_reader)
        self.daemon.wait_for_state("draining", drained)
        self.daemon.ctl("resume", drained)
        self.daemon.wait_for_state("up")
