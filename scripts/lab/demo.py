"""What scripts/demo runs once the machine is ready."""

import shutil
import signal
import sys
from collections import Counter as Multiset
from pathlib import Path

from . import frames, pcap, samples
from .build import program
from .cluster import Cluster
from .lab import GENTLE_RATE, Lab
from .ledger import Ledger, drops
from .process import LabError, Process
from .readers import Alert, Counter, Ipfixprobe, Suricata
from .sandbox import missing_privilege

# A user's capture is unlikely to match samples.RULES. These match ordinary connections that are seen whole.
EVERYDAY_RULES = """\
alert http any any -> any any (msg:"HTTP request answered"; flow:established,to_client; \
http.stat_code; pcre:"/^[1-5]/"; sid:11;)
alert tls any any -> any any (msg:"TLS server named"; flow:established,to_server; \
tls.sni; content:"."; sid:12;)
alert ssh any any -> any any (msg:"SSH server's banner"; flow:established,to_client; \
ssh.proto; content:"."; sid:13;)
alert tcp any 21 -> any any (msg:"FTP login accepted"; flow:established,to_client,no_stream; \
content:"230"; depth:3; sid:14;)
"""

AGENT_YAML = """\
groups:
  ids: {sensors: ["suricata:ids"]}
  flows: {sensors: ["ring:probe"]}
"""

PATH = """
mirror port -> headgate -> bridge (MTU 1500) -> agent0 -> Suricata, {0}
                                             -> agent1 -> Suricata, {0}
"""


def show_sensors(ledgers: dict[str, Ledger]) -> None:
    print(f"{'PROGRAM':10}{'RECEIVED':>9}  {'SENSOR':8}{'DELIVERED':>10}{'BYTES':>12}  DROPPED")
    for name, ledger in ledgers.items():
        start = f"{name:10}{ledger['received']:9}"
        lost = ", ".join(f"{reason} {count}" for reason, count in drops(ledger).items()) or "none"
        for entry in ledger["sensors"]:
            print(f"{start:19}  {entry['name']:8}{entry['delivered']:10}{entry['bytes']:12}  {lost}".rstrip())
            start = lost = ""


def show_alerts(lab: Lab, capture: Path, rules: Path, alerts: dict[str, Multiset[Alert]]) -> bool:
    """Print the alerts. Returns whether they equal those of one Suricata that reads the whole capture."""
    for name, raised in alerts.items():
        print(f"\nSuricata on {name}: {raised.total()} alerts")
        for alert in list(raised)[:3]:
            print(
                f"  {alert.signature}: {alert.source} port {alert.sport} -> {alert.target} port {alert.dport}"
            )
        if len(raised) > 3:
            print("  ...")
    expected = Suricata.on_file(lab, capture, rules)
    same = sum(alerts.values(), Multiset[Alert]()) == expected
    verdict = "the same ones" if same else "NOT the same ones"
    print(f"\nOne Suricata reading the whole file: {expected.total()} alerts, {verdict}.")
    return same


def check_sent_whole(generator: Process) -> None:
    """A generator that met a bad frame says so only when it ends."""
    generator.signal(signal.SIGTERM)
    if generator.wait():
        cause = generator.output().splitlines()[-1]
        raise LabError(f"the capture is cut off or has a bad frame, so only its start was sent\n{cause}")


def run_live(lab: Lab, capture: Path, rules: Path) -> bool:
    exporting = bool(shutil.which("ipfixprobe"))
    print(PATH.format("ipfixprobe" if exporting else "headgate-count"))
    cluster = Cluster(lab)
    agents = {f"agent{n}": cluster.add_agent("-c", lab.write("agent.yaml", AGENT_YAML)) for n in range(2)}
    suricatas = {name: Suricata(agent, "ids", rules) for name, agent in agents.items()}
    probes = {name: (Ipfixprobe if exporting else Counter)(agent, "probe") for name, agent in agents.items()}
    cluster.start(mirror=lab.memif())
    generator = lab.generator("--replay", capture, GENTLE_RATE)
    ledgers = {"headgate": cluster.rest(lab.sent(generator))} | {
        name: agent.stats() for name, agent in agents.items()
    }

    show_sensors(ledgers)
    print()
    for name, probe in probes.items():
        totals = probe.finish().values()
        flows = f" in {len(totals)} one-way flows" if exporting else ""
        print(f"{probe.process.name} on {name}: {sum(t.packets for t in totals)} packets{flows}")
    alerts = {name: suricata.finish() for name, suricata in suricatas.items()}
    cluster.daemon.stop()  # It must stop polling the memif port before the generator disconnects.
    check_sent_whole(generator)
    same = show_alerts(lab, capture, rules, alerts)
    whole = not any(map(drops, ledgers.values()))
    print(
        f"All {ledgers['headgate']['received']} frames were delivered."
        if whole
        else "Some frames were DROPPED."
    )
    return same and whole


def run_on_files(lab: Lab, capture: Path, rules: Path, reason: str) -> bool:
    print(
        f"\nThe daemon, agents and live sensors are left out, as that part {reason}: try sudo scripts/demo."
    )
    print("This is the same datapath in headgate-split, spreading the file over two sensors.\n")
    folder = lab.path("split")
    print(lab.run(program("headgate-split"), capture, "-n", 2, "-w", folder), end="")
    if not shutil.which("suricata"):
        print("\nSuricata is not installed, so there are no alerts to show.")
        return True
    alerts = {share.name: Suricata.on_file(lab, share, rules) for share in sorted(folder.iterdir())}
    return show_alerts(lab, capture, rules, alerts)


def main() -> bool:
    with Lab() as lab:
        if len(sys.argv) > 1:
            capture = Path(sys.argv[1]).resolve()
            rules = lab.write("demo.rules", samples.RULES + EVERYDAY_RULES)
        else:
            print("\n200 made-up downloads of a password file. Each alert needs both directions of one.")
            capture = pcap.write(lab.path("leaks.pcap"), frames.interleave(samples.leaks(200)))
            rules = lab.write("demo.rules", samples.RULES)
        if reason := missing_privilege():
            return run_on_files(lab, capture, rules, reason)
        return run_live(lab, capture, rules)


if __name__ == "__main__":
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    try:
        sys.exit(0 if main() else 1)
    except LabError as error:
        sys.exit(f"demo: {str(error).rstrip()}")
    except KeyboardInterrupt:
        sys.exit(130)
