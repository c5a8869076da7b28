"""The command line."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from pathlib import Path

from .plan import PROGRAMS

EXAMPLES = """\
examples:
  headgate-host check
  headgate-host plan -i enp59s0f0
  headgate-host apply -i enp59s0f0 -o enp59s0f1 -s agent:02:00:00:00:01:01
  headgate-host apply --role agent -i enp59s0f0 -s suricata:ids,threads=8 -s ring:probe
  headgate-host plan -c site.yaml
  headgate-host apply --role agent --kernel -i eth0 -s feed:zeek,count=4
  headgate-host undo
"""


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 1 << 32:
        raise ArgumentTypeError(f"{text!r} is no count; give a whole number from 1 to {(1 << 32) - 1}")
    return int(text)


def _file(text: str) -> Path:
    if not Path(text).exists():
        raise ArgumentTypeError(f"{text!r} does not exist; check the path")
    return Path(text)


def _add_request(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--role", choices=PROGRAMS, default="daemon", help="the program to plan for (daemon)")
    add("-c", "--config", type=_file, metavar="FILE", help="plan for this file (the one in /etc/headgate)")
    for flags, value, text in (
        (("-i", "--input"), "NIC", "mirror port, by PCI address or interface name; may end in ,mtu=N"),
        (("-o", "--output"), "NIC", "port towards agents"),
        (("-s", "--sensor"), "SENSOR", "as for headgate (Suricata on the cores that are left)"),
    ):
        add(*flags, action="append", default=[], metavar=value, help=text)
    add("--kernel", action="store_true", help="leave the NICs named by interface with the kernel")
    add("--cores", type=_count, metavar="N", help="forwarding cores (up to 4 an input)")
    add("--buffers", type=_count, metavar="N", help="packet buffers, as for headgate")
    add("--flows", type=_count, metavar="N", help="connections tracked, as for headgate")
    add("--rule-memory", type=_count, metavar="MB", help="size of the rule tables (1024; 64 for an agent)")
    add("--idle", choices=("sleep", "spin"), help="as for headgate")
    add("--realtime", action="store_true", help="run the forwarding threads under SCHED_FIFO")


def make_parser(version: str) -> ArgumentParser:
    parser = ArgumentParser(
        prog="headgate-host",
        description="Prepares a server for headgate or its agent.",
        epilog=EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    check, plan, apply, undo, realtime = (
        commands.add_parser(name, help=text, description=text)
        for name, text in (
            ("check", "report what keeps headgate from running well, and the cure"),
            ("plan", "print the cores, memory, kernel parameters and YAML file for these NICs"),
            ("apply", "write that plan into drop-in files, which take effect at the next boot"),
            ("undo", "remove what apply wrote"),
            ("realtime", "give SCHED_FIFO to a process's threads on isolated CPUs"),
        )
    )
    check.add_argument(
        "-c", "--config", type=_file, action="append", metavar="FILE", help="(those in /etc/headgate)"
    )
    _add_request(plan)
    _add_request(apply)
    undo.add_argument("--role", choices=PROGRAMS, help="only this one (both)")
    realtime.add_argument("pid", type=_count, metavar="PID")
    for command in (check, plan, apply):
        command.add_argument(
            "--topology", type=_file, metavar="FILE", help="XML from lstopo (this machine's)"
        )
    for command in (check, plan, apply, undo, realtime):
        command.add_argument(
            "--root",
            type=_file,
            default=Path("/"),
            metavar="DIR",
            help="find /etc, /var, /sys and /proc here",
        )
    return parser
