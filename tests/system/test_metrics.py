"""The ledger through Prometheus, telemetry and DPDK's own tools."""

import json
import re
import signal
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
import yaml

from lab import ROOT, Cluster, Counter, frames, pcap, wait_until
from wiring import SINK, SMALL

ALERTS = ROOT / "configs/alerts.yml"
ODD_NAME = 'é"\\{}'
TRAFFIC = [frames.udp(*frames.hosts(number), 1000, 53 + number % 2) for number in range(100)]


def get(lab, port, path):
    """Ask on the lab's own loopback. Returns None while nothing listens."""
    link = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        with lab.network.entered():
            link.request("GET", path)
        reply = link.getresponse()
        return reply.status, reply.read().decode()
    except ConnectionRefusedError:
        return None
    finally:
        link.close()


@pytest.fixture
def daemon(lab):
    """It has dropped half of TRAFFIC by a rule, and the rest waits in a ring."""
    made = lab.daemon(
        *("-i", "0", "-s", f"ring:r,name={ODD_NAME}", "--metrics", "127.0.0.1:9477"),
        *("--rules", lab.write("drop.rules", "drop port 54\n")),
        ports=[lab.memif()],
    )
    Counter(made, "r")
    lab.replay(TRAFFIC, made)
    return made


@pytest.mark.needs("promtool")
def test_promtool_accepts_the_page(lab, daemon):
    status, page = get(lab, 9477, "/metrics")
    assert status == 200
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    assert "\nheadgate_received_packets_total 100\n" in page
    assert '\nheadgate_dropped_packets_total{reason="rule"} 50\n' in page
    assert get(lab, 9477, "/")[0] == 404

    names = set(re.findall(r"^# TYPE headgate_(\w+)", page, re.MULTILINE))
    manual = (ROOT / "docs/man/headgate-metrics.7.scd").read_text()
    assert {
        name for name in names | set(re.findall('reason="(.*?)"', page)) if f"*{name}*" not in manual
    } == set()
    used = re.findall(r"headgate_(\w+)", ALERTS.read_text() + (ROOT / "configs/grafana.json").read_text())
    assert set(used) <= names
    # Only an agent: sensor, an output or a NIC could fill the rest.
    empty = names - set(re.findall(r"^headgate_(\w+)", page, re.MULTILINE))
    assert all(
        re.match("output_|input_nic_|sensor_(mtu|sent|arrived|agent_lost)_", name) for name in empty
    ), empty


@pytest.mark.needs("prometheus")
def test_prometheus_scrapes_and_runs_the_dashboard(lab, daemon):
    # Some metrics exist only for an agent: sensor.
    lab.daemon(
        *("-i", "0", "-o", "1", "-s", "agent:02:00:00:00:01:01", "--metrics", "127.0.0.1:9478", "--flows=1k"),
        ports=["net_null0,no-rx=1", "net_null1,no-rx=1"],
    )
    job = {
        "job_name": "headgate",
        "scrape_interval": "200ms",
        "static_configs": [{"targets": ["127.0.0.1:9477", "127.0.0.1:9478"]}],
    }
    config = lab.write("prometheus.yml", json.dumps({"rule_files": [str(ALERTS)], "scrape_configs": [job]}))
    server = lab.start(
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={lab.path('data')}",
        "--web.listen-address=127.0.0.1:9090",
    )

    def query(expression):
        status, body = get(lab, 9090, "/api/v1/query?" + urlencode({"query": expression}))
        assert status == 200, body
        return json.loads(body)["data"]["result"]

    server.wait_for(lambda: (get(lab, 9090, "/-/ready") or [0])[0] == 200, "readiness")
    server.wait_for(
        lambda: len(query("rate(headgate_received_packets_total[1m])")) == 2, "two scrapes of each"
    )
    [series] = query('headgate_sensor_delivered_packets_total{instance="127.0.0.1:9477"}')
    assert (series["metric"]["sensor"], series["value"][1]) == (ODD_NAME, "50")

    panels = json.loads((ROOT / "configs/grafana.json").read_text())["panels"]
    expressions = [
        re.sub(r"\$__\w+", "1m", target["expr"].replace("$instance", ".*"))
        for panel in panels
        for target in panel["targets"]
    ]
    # Nothing is being lost, so a final "> 0" would hide every series.
    assert [text for text in expressions if not query(text.removesuffix("> 0"))] == []

    # A misspelt name selects nothing, which "or vector(0)" or a quiet alert would hide.
    selectors = set(re.findall(r"(headgate_\w+)({.*?})?", "\n".join([*expressions, ALERTS.read_text()])))
    assert len(selectors) > 20
    for metric, labels in selectors:
        assert query(metric + labels), metric + labels
        for reasons in re.findall(r'reason[!=~]+"(.*?)"', labels):
            assert set(reasons.split("|")) <= {series["metric"]["reason"] for series in query(metric)}


@pytest.mark.needs("promtool")
@pytest.mark.parametrize(
    ("series", "values", "alerts"),
    [
        ("headgate_input_missed_packets_total", "0+1x9", ["NicLoss"]),
        ('headgate_dropped_packets_total{reason="queue_full"}', "0+1x9", ["InputLoss"]),
        ('headgate_dropped_packets_total{reason="rule"}', "0+1x9", []),
        ('headgate_group_dropped_packets_total{reason="shed"}', "0+1x9", ["GroupLoss"]),
        ('headgate_group_dropped_packets_total{reason="shunted"}', "0+1x9", []),
        ("headgate_sensor_lost_packets_total", "0+1x9", ["WireLoss"]),
        ("headgate_sensor_lost_packets_total", "5+0x9", []),
        ('headgate_sensor_down{sensor="a",group="healthy"}', "1+0x9", ["SensorDown"]),
        ('headgate_sensor_down{sensor="a",group="other"}', "1+0x9", ["SensorDown", "GroupDown"]),
        ("headgate_input_outages_total", "0+0x5 1+0x3", ["InputOutage"]),
        ("headgate_input_received_packets_total", "5+0x9", ["InputSilent"]),
        ("headgate_input_received_packets_total", "5+1x9", []),
        ('headgate_group_dropped_packets_total{reason="joined"}', "0+1x9", []),
        ("headgate_sensor_stranded_packets", "9+0x9", ["FramesStranded"]),
        ("headgate_stopped_readers", "1+0x9", ["ReaderStopped"]),
        ("headgate_dpdk_locked", "1+0x9", ["DpdkLocked"]),
        ("headgate_state_failing", "1+0x9", ["StateNotSaved"]),
        ("headgate_history_failing", "1+0x9", ["HistoryFailing"]),
        ("headgate_history_skipped_total", "0+1x9", ["HistorySkipping"]),
        ("headgate_reloads_failed_total", "0+1x9", ["ReloadFailed"]),
        ("headgate_flows_untracked_packets_total", "0+1x9", ["TableFull"]),
        ('headgate_shunts_active{instance="busy"}', "950+0x9", ["ShuntsNearlyFull"]),
        ('headgate_shunts_active{instance="busy"}', "850+0x9", []),
        ('headgate_order_gave_up_total{instance="busy"}', "0+50x9", ["OutOfOrder"]),
        ('headgate_order_gave_up_total{instance="busy"}', "0+1x9", []),
        ('up{instance="ours"}', "1 0+0x9", ["Gone"]),
        ('up{instance="another"}', "1 0+0x9", []),
    ],
)
def test_alerts_fire_for_their_cause_alone(tmp_path, series, values, alerts):
    inputs = {
        series: values,
        'headgate_build_info{instance="ours"}': "1 stale",
        'headgate_received_packets_total{instance="busy"}': "0+1000x9",
        'headgate_shunts_capacity{instance="busy"}': "1000+0x9",
        'headgate_sensor_down{sensor="b",group="healthy"}': "0+0x9",
    }
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "8m",
        "exp_samples": [{"labels": f'{{alertname="Headgate{name}"}}', "value": 1} for name in alerts],
    }
    rows = [{"series": name, "values": numbers} for name, numbers in inputs.items()]
    test = {"interval": "1m", "input_series": rows, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": [str(ALERTS)], "tests": [test]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


def test_rule_hits_have_a_bounded_number_of_series(lab):
    rules = ['drop bpf "udp port 54"', *(f"drop port {port}" for port in range(2000, 3000)), "pass port 53"]
    daemon = lab.daemon(
        *("-i", "0", "-s", "tap:sink,health=off", "--metrics", "127.0.0.1:9477"),
        *("--rules", lab.write("many.rules", "\n".join(rules))),
        ports=[lab.memif()],
    )
    lab.replay([*TRAFFIC, frames.udp(*frames.hosts(0), 1, 2)], daemon)
    page = get(lab, 9477, "/metrics")[1]
    series = re.findall(r'^headgate_rule_hits_total{.*?position="(\w+)".* (\d+)$', page, re.MULTILINE)
    assert len(dict(series)) == len(series) == 500
    assert {position: int(hits) for position, hits in series if hits != "0"} == {
        "1": 50,
        "others": 50,
        "none": 1,
    }
    assert r'action="drop",rule="drop bpf \"udp port 54\""} 50' in page
    assert "\nheadgate_stopped_readers 0\n" in page


def test_an_exporter_that_a_reload_starts_has_every_metric(lab):
    config, rules = lab.write("headgate.yaml", "{}"), lab.write("site.rules", "drop port 9\n")
    daemon = lab.daemon(
        "-c", config, "-i", 0, "-s", SINK, SMALL, "--rules", rules, ports=["net_null0,no-rx=1"]
    )
    config.write_text("metrics: 127.0.0.1:9477\n")
    daemon.ctl("reload")
    daemon.ctl("shunt", "add", "10.0.0.1", "10.0.0.2")
    page = get(lab, 9477, "/metrics")[1]
    assert 'rule="drop port 9"} 0\n' in page
    assert "\nheadgate_shunts_active 1\n" in page


def test_a_counter_of_loss_does_not_fall_when_a_silent_agent_answers(lab):
    cluster = Cluster(lab)
    agent = cluster.add_agent("-s", SINK, SMALL)
    daemon = cluster.start(SMALL, "--metrics", "127.0.0.1:9477")

    def served():
        page = get(lab, 9477, "/metrics")[1]
        return int(re.findall(r"^headgate_sensor_lost_packets_total{.*} (\d+)$", page, re.MULTILINE)[0])

    for total in (10, 20):
        agent.process.signal(signal.SIGSTOP)
        daemon.wait_for_state("down")
        lab.send(cluster.mirror.near, TRAFFIC[:10], daemon)
        wait_until(lambda expected=total: served() == expected, "the unconfirmed frames")
        agent.process.signal(signal.SIGCONT)
        daemon.wait_for_state("up")
        daemon.wait_for(lambda now: not now["sensors"][0]["lost"], "the agent to confirm them")
        page_is_fresh = f"\nheadgate_sensor_arrived_packets_total{{.*}} {total}\n"
        wait_until(lambda line=page_is_fresh: re.search(line, get(lab, 9477, "/metrics")[1]), "a new page")
        assert served() == total


def test_telemetry_serves_the_ledger(daemon):
    ledger = daemon.wait_for(lambda now: now["inputs"][0]["link"] == "up", "the link to be noticed")
    totals = daemon.telemetry("/headgate/stats")
    for key in ("received", "missed", "dropped", "reloads", "version"):
        assert totals[key] == ledger[key]
    assert [totals[key] for key in ("inputs", "outputs", "groups", "sensors", "lcores")] == [1, 0, 1, 1, 1]
    assert daemon.telemetry("/headgate/input,0") == ledger["inputs"][0]
    assert daemon.telemetry("/headgate/group,default") == {"name": "default", **ledger["groups"]["default"]}
    row = daemon.telemetry(f"/headgate/sensor,{ODD_NAME}")
    assert (row.keys(), row["delivered"]) == (ledger["sensors"][0].keys(), 50)
    assert row["name"] == r'\303\251"\134{}'
    assert 0 <= daemon.telemetry("/headgate/lcore,0")["busy_milli"] <= 1000
    for command in ("/headgate/sensor", "/headgate/sensor,1", "/headgate/sensor,nobody"):
        assert daemon.telemetry(command) is None


def test_256_sensors_fit_every_exporter(lab):
    stem = "s" * 100
    daemon = lab.daemon(
        "-i", "0", "-s", f"ring:r,count=256,name={stem}", "--metrics", "127.0.0.1:9477", ports=[lab.memif()]
    )
    names = [entry["name"] for entry in daemon.stats()["sensors"]]
    assert len(names) == daemon.telemetry("/headgate/stats")["sensors"] == 256
    assert [daemon.telemetry(f"/headgate/sensor,{index}")["name"] for index in range(256)] == names
    assert (
        re.findall(r'^headgate_sensor_weight{sensor="(\w+)"', get(lab, 9477, "/metrics")[1], re.MULTILINE)
        == names
    )
    assert daemon.ctl("status").count(f"\n{stem}") == 256


@pytest.mark.needs("dpdk-proc-info")
def test_dpdk_proc_info_attaches(lab):
    # dpdk-dumpcap has no --no-pci, so it runs only in the guest of tests/vm/run.
    daemon = lab.daemon("-i", "0", "-s", "ring:r", ports=[lab.memif()])
    lab.generate(daemon, "--replay", pcap.write(lab.path("in.pcap"), TRAFFIC), read=False)
    assert "RX-packets: 100 " in lab.run(
        "dpdk-proc-info", "--no-pci", f"--file-prefix={daemon.prefix}", "--", "--stats"
    )
    assert daemon.stats()["received"] == 100
