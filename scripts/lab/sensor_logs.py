"""What Suricata and Zeek log of a capture, without the fields that differ from one run to the next."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from .sandbox import Sandbox

# For each kind of record, how often each occurs as JSON.
Logs = dict[str, Counter[str]]

SURICATA_YAML = """\
%YAML 1.1
---
vars:
  address-groups: {HOME_NET: any, EXTERNAL_NET: any}
outputs:
  - eve-log:
      enabled: yes
      filetype: regular
      filename: eve.json
      types:
        - alert: {metadata: no}
        - tls: {extended: yes, session-resumption: yes}
        - http: {extended: yes}
        - files: {force-hash: [sha256]}
        - quic
        - ssh
        - dns
unix-command: {enabled: no}
stats: {enabled: no}
app-layer:
  protocols:
    tls: {enabled: yes, ja3-fingerprints: yes, ja4-fingerprints: yes}
    ssh: {enabled: yes, hassh: yes}
    quic: {enabled: yes}
    http: {enabled: yes}
    dns: {tcp: {enabled: yes}, udp: {enabled: yes}}
"""

# A rule for each thing that an encrypted connection shows, and one for cleartext.
RULES = "".join(
    f"alert {protocol} any any -> any any ({condition} sid:{sid};)\n"
    for sid, (protocol, condition) in enumerate(
        [
            ("tls", 'tls.sni; content:".";'),
            ("tls", 'tls.cert_subject; content:"CN=";'),
            ("tls", 'tls.cert_issuer; content:"CN="; flow:to_server;'),
            ("tls", 'ja3.string; content:",";'),
            ("tls", 'ja3s.string; content:",";'),
            ("tls", "tls.version:1.2;"),
            ("tcp", 'content:"|16 03|"; depth:2;'),
            ("quic", 'quic.sni; content:"o";'),
            ("ssh", 'ssh.software; content:"_";'),
            ("ssh", 'ssh.hassh.string; content:",";'),
            ("ssh", 'ssh.hassh.server.string; content:",";'),
            ("http", 'file.data; content:"cleartext";'),
        ],
        1,
    )
)

SURICATA_VARIES = {"timestamp", "flow_id", "pcap_cnt", "pkt_src", "flow", "parent_id"}
ZEEK_LOGS = ("ssl", "x509", "ssh", "quic", "http", "dns", "files")
ZEEK_VARIES = {"uid", "fuid", "orig_fuids", "resp_fuids", "parent_fuid"}


def _without(record: dict[str, Any], fields: set[str]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in fields}


def suricata_logs(lab: Sandbox, capture: Path) -> Logs:
    folder = lab.path("suricata")
    folder.mkdir()
    files = ("-c", lab.write("suricata.yaml", SURICATA_YAML), "-S", lab.write("rules", RULES), "-l", folder)
    lab.run("suricata", *files, "--init-errors-fatal", "--runmode=single", "-k", "none", "-r", capture)
    logs: Logs = {}
    for line in (folder / "eve.json").read_text().splitlines():
        event = json.loads(line, object_hook=lambda part: _without(part, SURICATA_VARIES))
        # Suricata groups DNS answers in a hash table, whose order changes with each run.
        logs.setdefault(event["event_type"], Counter())[json.dumps(event, sort_keys=True)] += 1
    return logs


def zeek_logs(lab: Sandbox, capture: Path) -> Logs:
    folder = lab.path("zeek")
    folder.mkdir()
    lab.run("zeek", "-C", "-r", capture, "LogAscii::use_json=T", f"Log::default_logdir={folder}")
    return {
        name: Counter(
            json.dumps(_without(json.loads(line), ZEEK_VARIES)) for line in path.read_text().splitlines()
        )
        for name in ZEEK_LOGS
        if (path := folder / f"{name}.log").exists()
    }
