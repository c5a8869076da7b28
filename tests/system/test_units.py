"""What meson installs: the systemd units, checked offline, and completion. tests/vm runs the units."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import frames
from lab.build import BUILD, ROOT
from lab.feeds import USER, install_for_user
from lab.readers import SURICATA_YAML

UNITS = [
    f"{primary}{reader}.service"
    for primary in ("headgate", "headgate-agent")
    for reader in ("", "-suricata@", "-ipfixprobe@", "-feed@")
]
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
DATAGRAM = frames.udp("10.0.0.1", "10.0.0.2", 1000, 7)


@pytest.mark.needs("systemd-analyze")
@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_is_sound_and_sandboxed(unit):
    command = ["systemd-analyze", "security", "--offline=true", BUILD / "configs/systemd" / unit]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not re.search(r"^/\S*headgate\S*:\d+: ", done.stderr, re.MULTILINE), done.stderr
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", done.stdout)[1]) <= 3.0


def settings_of(unit, key):
    return re.findall(rf"^{key}=(.*)", (BUILD / "configs/systemd" / unit).read_text(), re.MULTILINE)


def stand_in(folder, name, script):
    """Returns an environment in which this script takes the place of a program that changes the machine."""
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_never_gives_up_and_needs_no_hugepages_folder(unit):
    keys = ("Restart", "StartLimitIntervalSec", "RestartPreventExitStatus")
    assert [settings_of(unit, key) for key in keys] == [["always"], ["0"], []]
    assert all(value.startswith("-") for value in settings_of(unit, r"\w+") if "/dev/hugepages" in value)


@pytest.mark.parametrize(("limit", "change"), [(212992, "-qw net.core.rmem_max=16777216\n"), (1 << 26, "")])
def test_a_primary_raises_the_limit_of_socket_queues_and_never_lowers_it(tmp_path, limit, change):
    [line] = [line for line in settings_of("headgate.service", "ExecStartPre") if "rmem_max" in line]
    environment = stand_in(tmp_path, "sysctl", f'if [ "$1" = -n ]; then echo {limit}; else echo "$@"; fi')
    command = shlex.split(line.removeprefix("-+").replace("$$", "$"))
    assert subprocess.check_output(command, text=True, env=environment) == change


@pytest.mark.needs("logrotate")
def test_a_rotated_log_is_opened_again_by_its_own_reader(tmp_path):
    log = tmp_path / "headgate-agent/ids/eve.json"
    log.parent.mkdir(mode=0o750, parents=True)
    log.write_text("alert\n")
    config = tmp_path / "logrotate.conf"
    config.write_text((ROOT / "scripts/debian/logrotate").read_text().replace("/var/log", str(tmp_path)))
    config.chmod(0o644)
    environment = stand_in(tmp_path, "systemctl", 'echo "$@"')
    command = ["logrotate", "--force", "--state", tmp_path / "state", config]
    assert subprocess.check_output(command, text=True, env=environment).splitlines() == [
        f"kill --kill-who=main --signal=HUP headgate-agent-{reader}@ids.service"
        for reader in ("suricata", "feed")
    ]
    assert {path.name: path.read_text() for path in log.parent.iterdir()} == {"eve.json.1": "alert\n"}


@pytest.mark.skipif(not BASH_COMPLETION.exists(), reason="bash-completion is not installed")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("headgate --shunt", "--shunt-after"),
        ("headgate-split --key f", "flow"),
        ("headgatectl re", "reload resume"),
        ("headgatectl shunt d", "del"),
        ("headgatectl drain --w", "--wait"),
        ("headgate-host a", "apply"),
        ("headgate-host plan --real", "--realtime"),
    ],
)
def test_completion(line, offered):
    script = f"""
        . {BASH_COMPLETION}; . "$1"
        COMP_LINE=$2 COMP_POINT=${{#2}} COMP_WORDS=($2) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _headgate "${{COMP_WORDS[0]}}"
        echo "${{COMPREPLY[@]}}"
    """
    command = ["bash", "-c", script, "bash", ROOT / "configs/completion/headgate.bash", line]
    path = f"{BUILD}:{BUILD}/src/host:{os.environ['PATH']}"
    assert subprocess.check_output(command, text=True, env={"PATH": path}).split() == offered.split()


def start_reader(lab, reader, sensor, *options):
    """Starts a daemon, and a reader as its unit would. Returns both, and the CPU that the plan gave."""
    daemon = lab.daemon("-i", 0, "-s", f"{sensor},name=one", ports=[lab.memif()])
    cpus = sorted(os.sched_getaffinity(0))
    unit = [f"PATH={BUILD}:{os.environ['PATH']}", f"TMPDIR={lab.folder}"]
    unit += [f"CONTROL_CPU={cpus[-1]}", f"SENSOR_CPUS={cpus[0]}"]
    script = ROOT / "configs/systemd/start-reader"
    process = lab.start("env", "-C", lab.folder, *unit, script, reader, daemon.control, "one", *options)
    return daemon, process, cpus[0]


def cpus_of_thread(process, prefix):
    for name in Path(f"/proc/{process.pid}/task").glob("*/comm"):
        if name.read_text().startswith(prefix):
            return os.sched_getaffinity(int(name.parent.name))
    return None


@pytest.mark.needs("suricata")
def test_suricata_alerts_on_its_planned_cpu(lab):
    rules = lab.write("rules", 'alert udp any any -> any 7 (msg:"seen"; sid:1;)\n')
    options = ["-c", lab.write("suricata.yaml", SURICATA_YAML), "-S", rules]
    daemon, suricata, cpu = start_reader(lab, "suricata", "suricata:ids,threads=1", *options)
    suricata.wait_for_output("Engine started")
    assert cpus_of_thread(suricata, "W#") == {cpu}
    lab.replay([DATAGRAM], daemon)
    suricata.stop()
    assert (lab.folder / "eve.json").read_text().count('"seen"') == 1


@pytest.mark.needs("ipfixprobe")
def test_ipfixprobe_exports_on_its_planned_cpu(lab):
    daemon, probe, cpu = start_reader(lab, "ipfixprobe", "ring:probe", "-o", "text;m;f=flows.txt")
    assert probe.wait_for(lambda: cpus_of_thread(probe, "in_"), "its input thread") == {cpu}
    lab.replay([DATAGRAM], daemon)
    probe.stop()
    assert "10.0.0.1:1000->10.0.0.2:7 1->0" in (lab.folder / "flows.txt").read_text()


@pytest.mark.needs("tcpdump")
def test_the_feed_units_command_needs_only_the_units_capabilities(lab):
    lines = (BUILD / "configs/systemd/headgate-feed@.service").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if re.match(r"\w+=", line))
    assert not settings.keys() & {"BindsTo", "PartOf", "Requires"}
    daemon = lab.daemon("-i", 0, "-s", "feed:one", ports=[lab.memif()])
    # As in a service, the primary's socket is neither root's nor the reader's.
    shutil.chown(f"{daemon.control}.feed", "daemon", "daemon")
    command = settings["ExecStart"].replace("%i", "one").replace("headgate-reader", USER).split()[3:]
    capabilities = settings["CapabilityBoundingSet"].lower().replace("cap_", ",+").replace(" ", "")
    setpriv = ["setpriv", "--no-new-privs", f"--bounding-set=-all{capabilities}"]
    headgatectl = [install_for_user(lab) / "headgatectl", "--control", daemon.control]
    tcpdump = lab.start(*setpriv, *headgatectl, *command[:-1], "tcpdump", "-nc1", "-i", "feed:one")
    lab.replay([DATAGRAM], daemon)
    assert "10.0.0.1.1000 > 10.0.0.2.7" in tcpdump.succeed()
