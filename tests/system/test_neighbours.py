"""What one reader, client or crash must not do to the others."""

import json
import os
import shlex
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from lab import Counter, Ipfixprobe, Suricata, program, sensor, wait_until

CGROUPS = Path("/sys/fs/cgroup")
RULE = 'alert tcp any any -> any 1 (msg:"unused"; sid:1;)\n'

# A secondary process that takes DPDK's memory lock, as each does for a moment when it starts.
LOCKING_READER = """
import ctypes, ctypes.util, signal, sys
eal = ctypes.CDLL(ctypes.util.find_library("rte_eal"), ctypes.RTLD_GLOBAL)
words = [word.encode() for word in sys.argv]
assert eal.rte_eal_init(len(words), (ctypes.c_char_p * (len(words) + 1))(*words)) >= 0
eal.rte_mcfg_mem_write_lock()
print("has the lock", flush=True)
signal.pause()
"""


def start_daemon(lab, *sensors):
    return lab.daemon("-i", 0, *(f"--sensor={name}" for name in sensors), ports=[lab.memif()])


def heap_in_use(daemon):
    return daemon.telemetry("/eal/heap_info,0")["Alloc_size"]


def stop_reader(daemon, reader):
    reader.process.signal(signal.SIGSTOP)
    daemon.wait_for(lambda ledger: ledger["stopped_readers"], "the stop to be seen")


def test_readers_restart_beside_a_stopped_one(lab):
    daemon = start_daemon(lab, "ring:a", "ring:b")
    stopped = Counter(daemon, "a")
    stop_reader(daemon, stopped)
    assert f"Process {stopped.process.pid} (headgate-count) is stopped" in daemon.ctl("status")
    # Each start sends the stopped reader a message, and its socket holds eleven.
    for _ in range(13):
        Counter(daemon, "b").process.kill()
    stopped.process.signal(signal.SIGCONT)
    daemon.wait_for(lambda ledger: not ledger["stopped_readers"], "the reader to go on")
    assert list(daemon.runtime_directory.glob(f"mp_socket_{stopped.process.pid}_*"))
    stopped.finish()


@pytest.mark.needs("unshare")
def test_a_stopped_reader_in_another_pid_namespace_is_named(lab):
    daemon = start_daemon(lab, "ring:a")
    command = [program("headgate-count"), *lab.eal(daemon.prefix, "127"), "--", "-r", "a"]
    wrapper = lab.start("unshare", "--pid", "--kill-child", *command)
    wrapper.wait_for_output("reading")
    pid = int(Path(f"/proc/{wrapper.pid}/task/{wrapper.pid}/children").read_text())
    os.kill(pid, signal.SIGSTOP)
    ledger = daemon.wait_for(lambda ledger: ledger["stopped_readers"], "the stop to be seen")
    assert ledger["stopped_readers"] == [{"pid": pid, "program": "headgate-count"}]
    assert not list(daemon.runtime_directory.glob("mp_socket_*"))


@pytest.fixture(params=[2, 1], ids=["cgroup2", "cgroup1"])
def freezer(request, lab):
    """A cgroup of the test's own, and a function that freezes or thaws it."""
    mounts, file, words = {
        2: ([".", "unified"], "cgroup.freeze", ["0", "1"]),
        1: (["freezer"], "freezer.state", ["THAWED", "FROZEN"]),
    }[request.param]
    roots = [root for mount in mounts if os.access((root := CGROUPS / mount) / "cgroup.procs", os.W_OK)]
    if not roots:
        pytest.skip(f"needs a writable freezer of cgroup version {request.param}")
    group = roots[0] / lab.folder.name
    group.mkdir()
    yield group, lambda frozen: (group / file).write_text(words[frozen])
    (group / file).write_text(words[False])
    for process in lab.processes:
        process.kill()
    group.rmdir()


def test_readers_restart_beside_a_frozen_one(lab, freezer):
    group, set_frozen = freezer
    daemon = start_daemon(lab, "ring:a", "ring:b")
    frozen = Counter(daemon, "a")
    (group / "cgroup.procs").write_text(str(frozen.process.pid))
    set_frozen(True)
    daemon.wait_for(lambda ledger: ledger["stopped_readers"], "the freeze to be seen")
    assert f"Process {frozen.process.pid} (headgate-count) is stopped" in daemon.ctl("status")
    # DPDK sends only to sockets of this name, so no number of starts can fill the reader's.
    wait_until(lambda: not [*daemon.runtime_directory.glob("mp_socket_*")], "its socket to be hidden")
    Counter(daemon, "b").finish()
    set_frozen(False)
    daemon.wait_for(lambda ledger: not ledger["stopped_readers"], "the reader to go on")
    frozen.finish()


def test_a_reader_that_is_stopped_unseen_is_named_once_its_socket_is_full(lab):
    daemon = start_daemon(lab, "ring:a")
    # This process has a socket that it does not read, and does not look stopped.
    path = daemon.runtime_directory / f"mp_socket_{os.getpid()}_0"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as frozen:
        frozen.bind(str(path))
        assert not daemon.stats()["stopped_readers"]
        with suppress(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                    sender.sendto(b"message", socket.MSG_DONTWAIT, str(path))
        wait_until(lambda: not path.exists(), "the socket to be hidden")
        daemon.wait_for(lambda ledger: ledger["stopped_readers"], "the reader to be named")
        assert f"Process {os.getpid()} (" in daemon.ctl("status")
        Counter(daemon, "a").finish()
        frozen.recv(99)
        daemon.wait_for(lambda ledger: not ledger["stopped_readers"], "the reader to go on")
        assert path.exists()


def test_status_tells_of_a_reader_that_keeps_dpdks_memory_locked(lab):
    daemon = lab.daemon("-i", 0, "-s", "ring:a", ports=["net_null0,no-rx=1"])
    flags = [*lab.eal(daemon.prefix, "127"), "--proc-type=secondary"]
    reader = lab.start(sys.executable, "-c", LOCKING_READER, *flags)
    reader.wait_for_output("has the lock")
    reader.signal(signal.SIGSTOP)
    daemon.wait_for(lambda ledger: ledger["dpdk_locked"] and ledger["stopped_readers"], "the lock to be seen")
    status = daemon.ctl("status")
    assert f"Process {reader.pid} (" in status
    assert "memory locked, so none can start\n" in status
    reader.kill()
    daemon.wait_for(lambda ledger: not ledger["stopped_readers"], "the reader's end to be seen")
    assert "none can start: restart this process" in daemon.ctl("status")
    daemon.stop()


def test_a_reload_adds_rules_and_rings_beside_a_stopped_reader(lab):
    rules = lab.write("rules", "")
    config = lab.write("c.yaml", f"input: 0\nrules: {rules}\nbuffers: 64k\nsensors: [ring:a]\n")
    daemon = lab.daemon("-c", config, ports=[lab.memif()])
    stopped = Counter(daemon, "a")
    stop_reader(daemon, stopped)
    rules.write_text("".join(f"drop host 11.{i // 250}.{i % 250}.1 port {i + 1}\n" for i in range(2000)))
    config.write_text(config.read_text().replace("ring:a", "ring:a, 'ring:b,count=64'"))
    assert daemon.request("reload")["rules"] == 2000
    Counter(daemon, "b63").finish()
    stopped.process.signal(signal.SIGCONT)
    stopped.finish()


@pytest.mark.needs("suricata")
def test_suricata_restarts_beside_a_stopped_reader(lab):
    daemon = start_daemon(lab, "ring:a", "suricata:ids,threads=2")
    stop_reader(daemon, Counter(daemon, "a"))
    for _ in range(2):
        reader = Suricata(daemon, "ids", lab.write("rules", RULE), registered=True).process
        reader.kill()
        assert "sched_setaffinity failed" not in reader.output()


def test_dead_readers_leave_nothing_in_the_heap_or_the_runtime_directory(lab):
    # The memif driver would take 2 KB in each reader, which is not taken back.
    daemon = lab.daemon("-i", 0, "-s", "ring:a", "-s", "ring:b", ports=["net_null0,no-rx=1"])
    empty = heap_in_use(daemon)
    neighbour = Counter(daemon, "a")
    with_neighbour = heap_in_use(daemon)
    assert with_neighbour > empty
    for _ in range(5):
        Counter(daemon, "b").process.kill()
    wait_until(lambda: heap_in_use(daemon) == with_neighbour, "just the dead readers' blocks to be freed")
    # A reader's files go at the next death after its parent has reaped it.
    owners = {path.name.split("_")[2] for path in daemon.runtime_directory.glob("fbarray_memseg-*_*")}
    assert len(owners) <= 3
    neighbour.finish()
    wait_until(lambda: heap_in_use(daemon) == empty, "the neighbour's blocks to be freed")


@pytest.mark.needs("suricata", "setarch")
@pytest.mark.parametrize("registered", [True, False], ids=["run", "by_hand"])
def test_suricatas_without_address_randomisation_are_told_apart(lab, registered):
    daemon = start_daemon(lab, "suricata:ids_east,threads=1", "suricata:ids_west,threads=1")
    wrapper = lab.folder / "bin" / "suricata"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nPATH={shlex.quote(os.environ["PATH"])} exec setarch -R suricata "$@"\n')
    wrapper.chmod(0o755)
    lab.environment["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"
    rules = lab.write("rules", RULE)
    neighbour = Suricata(daemon, "ids_east", rules, registered)
    for _ in range(2):
        Suricata(daemon, "ids_west", rules, registered).process.kill()
        daemon.ctl("run", "ids_west", "--", "true")
    assert f"process {neighbour.process.pid} reads it" in daemon.ctl(
        "run", "ids_east", "--", "true", status=1
    )
    neighbour.finish()


@pytest.mark.needs("suricata")
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_run_ends_suricata_cleanly_after_its_primary(lab, end):
    daemon = start_daemon(lab, "suricata:ids,threads=1")
    rules = lab.write("rules", RULE)
    reader = Suricata(daemon, "ids", rules, registered=True)
    getattr(daemon.process, end)()
    daemon.start()
    reader.process.succeed()
    Suricata(daemon, "ids", rules, registered=True).finish()


def test_run_ends_a_command_that_has_daemonized(lab):
    daemon = start_daemon(lab, "ring:a")
    script = "(trap 'echo ended; exit' TERM; echo started; sleep 600 & wait) &"
    command = lab.start(*daemon.ctl_command("run", "a", "--", "sh", "-c", script))
    command.succeed()
    wait_until(lambda: "started" in command.output(), "the descendant")
    daemon.process.kill()
    wait_until(lambda: "ended" in command.output(), "its SIGTERM")


def test_a_restart_after_a_crash_passes_its_sockets_and_an_old_reader(lab):
    daemon = start_daemon(lab, "ring:a")
    old = Counter(daemon, "a")
    stop_reader(daemon, old)
    daemon.process.kill()
    assert f"process {old.process.pid} is still attached" in daemon.start().output()
    new = Counter(daemon, "a")
    old.process.signal(signal.SIGCONT)
    assert old.process.wait() == 1
    ledger = lab.generate(daemon, "--count=100")
    assert new.finish()["a"].packets == sensor(ledger, "a")["delivered"] == 100


def test_a_live_memif_socket_is_left_alone(lab):
    daemon = start_daemon(lab, "ring:a")
    rival = lab.start(program("headgate"), *lab.eal(ports=[lab.memif()]), "--", "-i", 0, "-s", "ring:a")
    assert rival.wait() == 1
    Counter(daemon, "a")
    assert lab.generate(daemon, "--count=10")["received"] == 10


@pytest.mark.needs("dpdk-proc-info")
def test_secondaries_do_not_see_the_rules_memory(lab):
    rules = lab.write("rules", "drop port 9\n")
    daemon = lab.daemon("-i", 0, "-s", "ring:a", "--rules", rules, ports=["net_null0,no-rx=1"])
    output = lab.run("dpdk-proc-info", "--no-pci", f"--file-prefix={daemon.prefix}", "--", "-m")
    assert "END_TAIL_QUEUES" in output
    assert "Could not detach" not in output


def test_stalled_clients_hold_no_copy_of_the_rules(lab):
    rules = lab.write("rules", "".join(f"drop dport {i + 1}-{i + 2}\n" for i in range(20000)))
    daemon = lab.daemon("-i", 0, "-s", "ring:a", "--rules", rules, ports=[lab.memif()])

    def resident_megabytes():
        return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) // 256

    before = resident_megabytes()
    clients = [socket.socket(socket.AF_UNIX) for _ in range(16)]
    for client in clients:
        client.connect(str(daemon.control))
        client.sendall(b'{"command":"rules"}\n')
    for client in clients:
        client.recv(1, socket.MSG_PEEK)
    # Each copy would take 15 MB.
    assert resident_megabytes() < before + 30
    for client in clients:
        client.close()
    assert len(daemon.request("rules")["rules"]) == 20000


def test_a_reload_fails_a_listing_of_the_old_rules(lab):
    rules = lab.write("rules", "".join(f"drop dport {i + 1}\n" for i in range(8000)))
    daemon = lab.daemon("-i", 0, "-s", "ring:a", "--rules", rules, ports=[lab.memif()])
    rules.write_text("drop port 1\n")
    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as replies:
        client.connect(str(daemon.control))
        client.sendall(b'{"command":"rules"}\n')
        client.recv(1, socket.MSG_PEEK)
        daemon.request("reload")
        assert "reloaded while" in json.loads(replies.readline())["error"]


@pytest.mark.parametrize("name", ["-x", "a b", "a=b", "it's"])
def test_attach_commands_work_for_odd_names(lab, name):
    daemon = start_daemon(lab, f"ring:{name}")
    lab.environment["PATH"] = f"{Path(program('headgatectl')).parent}:{os.environ['PATH']}"
    line = next(
        line for line in daemon.ctl("attach", f"ring:{name}").splitlines() if "headgate-count" in line
    )
    lab.start("sh", "-c", "exec " + line.removeprefix("# ")).wait_for_output("reading")


@pytest.mark.needs("ipfixprobe")
def test_ipfixprobe_reads_a_ring_whose_name_starts_with_a_hyphen(lab):
    daemon = start_daemon(lab, "ring:-x")
    reader = Ipfixprobe(daemon, "ring:-x", registered=True)
    lab.generate(daemon, "--count=10")
    assert sum(totals.packets for totals in reader.finish().values()) == 10
