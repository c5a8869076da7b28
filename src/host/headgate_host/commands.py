"""Carries out each command."""

import os
import subprocess
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from . import render
from .applied import Applied
from .check import check
from .cpus import format_cpus
from .demands import port_names, read_demands
from .document import Document, read_document
from .errors import Failure, Refusal
from .from_file import plan_for_file
from .layout import make_plan
from .links import refuse_nic_in_use
from .options import make_parser
from .plan import CONFIGS, Plan, Request, sensor_port
from .realtime import make_realtime
from .system import System, run
from .topology import Topology, load_topology


def _refuse_bad_configuration(plan: Plan, programs: Path, source: str) -> None:
    """Only the program that will read the file can tell whether it is valid."""
    with NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(render.configuration(plan))
        file.flush()
        command = [str(programs / plan.program), "--check", "--config", file.name]
        verdict = subprocess.run(command, capture_output=True, text=True, check=False)
    if verdict.returncode:
        raise Refusal(verdict.stderr.strip().replace(file.name, source))


def _users_file(options: Namespace, applied: Applied | None) -> Document | None:
    """The file to plan for, or None if the options alone describe the machine."""
    if options.config:
        return read_document(options.config)
    installed = applied.system.path(CONFIGS[options.role]) if applied else None
    if not options.input:
        if installed and installed.exists():
            return read_document(installed)
        raise Refusal("there is nothing to plan for; give --input NIC, or a file with --config")
    # If it cannot be understood, apply refuses to replace it.
    with suppress(Refusal):
        return read_document(installed) if applied and installed and applied.is_edited(options.role) else None
    return None


def _plan(options: Namespace, topology: Topology, applied: Applied | None) -> Plan:
    """applied is None if what is applied here has no bearing on the plan."""
    others = applied.others(options.role) if applied else []
    request = Request(
        role=options.role,
        inputs=options.input,
        outputs=options.output,
        sensors=options.sensor,
        cores=options.cores,
        buffers=options.buffers,
        flows=options.flows,
        rule_memory=options.rule_memory,
        idle=options.idle,
        realtime=options.realtime,
    )
    file = _users_file(options, applied)
    if options.kernel:
        topology = topology.leaving_to_kernel(
            [*request.inputs, *request.outputs, *map(sensor_port, request.sensors)]
        )
    if file:
        # To headgate, an interface's name in the file means the kernel's interface.
        topology = topology.leaving_to_kernel(port_names(file))
    else:
        plan = make_plan(topology, request, others)
        _refuse_bad_configuration(plan, options.programs, "the planned file")
        return plan

    installed = (
        applied is not None and file.path.resolve() == applied.system.path(CONFIGS[options.role]).resolve()
    )
    earlier = applied.of(options.role) if applied and installed else None
    plan, settings = plan_for_file(file, request, topology, others, earlier)
    plan = replace(plan, text=file.rewritten(file.with_full_paths(settings)))
    _refuse_bad_configuration(plan, options.programs, str(file.path))
    if installed and options.command == "apply":
        return replace(plan, text=file.rewritten(settings), in_place=True)
    return plan


def _change(applied: Applied, plans: list[Plan], programs: Path, new: Plan | None = None) -> None:
    """Makes these plans the applied ones, together with new."""
    system = applied.system
    if system.live and os.geteuid():
        raise Failure("changing the system needs root; run this with sudo")
    summary = render.summary(new, plans) if new else ""
    edits = {CONFIGS[new.role]: new.text} if new and new.in_place else {}
    plans = sorted([*plans, new] if new else plans, key=lambda plan: plan.role)
    # The service's user must be able to read its configuration.
    os.umask(0o022)
    changes = applied.change_to(plans, render.drop_in_files(plans, programs), edits)
    print(summary + "".join(f"{line}\n" for line in changes), end="")
    if system.live and system.path("/run/systemd/system").exists():
        run("systemctl", "daemon-reload")
    if system.live and system.path("/boot/grub/grub.cfg").exists():
        run("/usr/sbin/update-grub")
        print("Reboot for this to take effect.")
    else:
        print("GRUB was not updated. Bring the boot loader's kernel parameters in line, then reboot.")


def _run_check(options: Namespace, system: System) -> int:
    topology = load_topology(options.topology)
    files = options.config or filter(Path.exists, map(system.path, CONFIGS.values()))
    findings = list(check(system, topology, [read_demands(file, topology) for file in files]))
    print(*findings, sep="\n")
    return int(any(finding.level == "FAIL" for finding in findings))


def _run_plan(options: Namespace, system: System) -> int:
    # What is applied here says nothing about a recorded machine.
    applied = None if options.topology and system.live else Applied(system)
    others = applied.others(options.role) if applied else []
    plan = _plan(options, load_topology(options.topology), applied)
    print(render.summary(plan, others) + render.configuration(plan), end="")
    return 0


def _run_apply(options: Namespace, system: System) -> int:
    if options.topology and system.live:
        raise Refusal("--topology: a recording may not match this machine; leave it out, or add --root")
    topology, applied = load_topology(options.topology), Applied(system)
    plan = _plan(options, topology, applied)
    for address in plan.vfio + plan.bifurcated:
        refuse_nic_in_use(system, topology.nic(address, "apply"))
    applied.refuse_rival_parameters()
    _change(applied, applied.others(options.role), options.programs, plan)
    return 0


def _run_undo(options: Namespace, system: System) -> int:
    applied = Applied(system)
    rest = applied.others(options.role) if options.role else []
    if len(rest) == len(applied.plans):
        print("Nothing to undo.")
    else:
        _change(applied, rest, options.programs)
    return 0


def _run_realtime(options: Namespace, system: System) -> int:
    print(f"SCHED_FIFO on CPUs {format_cpus(make_realtime(system, options.pid))}")
    return 0


COMMANDS = {
    "check": _run_check,
    "plan": _run_plan,
    "apply": _run_apply,
    "undo": _run_undo,
    "realtime": _run_realtime,
}


def main(version: str, programs: Path) -> int:
    """programs is the folder that holds headgate and its agent. Returns the exit status."""
    options = make_parser(version).parse_args()
    options.programs = programs
    try:
        return COMMANDS[options.command](options, System(options.root))
    except Failure as error:
        print(f"headgate-host: {error}", file=sys.stderr)
        return error.status
    except OSError as error:
        print(f"headgate-host: {error.filename or options.command}: {error.strerror}", file=sys.stderr)
        return Failure.status
