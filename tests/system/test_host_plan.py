"""headgate-host plan, on machines that tests/vm/record-topologies recorded."""

import json
import subprocess

import pytest
import yaml

from host import AGENT, FIRST, SECOND, Host
from lab.build import program

BALANCER = ["-i", FIRST, "-o", SECOND, "-s", AGENT]
BOTH = f"-a {FIRST} -a {SECOND}"


# A daemon needs 128 MB, 486 of buffers, 15.2 a queue, 64 a forwarding core and 32 to spare.
@pytest.mark.parametrize(
    ("topology", "words", "eal", "lines"),
    [
        (
            "one-socket",
            BALANCER,
            f"-l 0-4 --main-lcore 0 {BOTH} --socket-mem 964",
            ["hugepagesz=2M hugepages=0:482 isolcpus=managed_irq,domain,1-4 ", "irqaffinity=0,5-7 "],
        ),
        (
            "one-socket",
            ["-i", "enp33s0"],
            f"-l 0-1 --main-lcore 0 -a {FIRST} --socket-mem 726",
            ["CPUs 2-7 for suricata ids", "- suricata:ids,threads=6", "irqaffinity=0 "],
        ),
        (
            "hyperthreads",
            BALANCER,
            f"-l 0,2,4,6,8 --main-lcore 0 {BOTH} --socket-mem 964",
            ["CPUs 3,5,7,9, their hyperthreads", "domain,2-9 nohz_full=2-9 "],
        ),
        (
            "two-sockets",
            BALANCER,
            f"-l 8-12 --main-lcore 8 {BOTH} --socket-mem 0,1024",
            ["hugepagesz=1G hugepages=1:1 "],
        ),
        (
            "two-sockets",
            ["--role=agent", "-i", "21:00.0", "-s", "suricata:ids,threads=4", "-s", "ring:probe"],
            f"-l 8-10 --main-lcore 8 -a {FIRST} --socket-mem 0,1024",
            ["CPUs 11-14 for suricata ids", "CPUs 15 for ring probe", "--sensor agent:02:00:00:00:00:01"],
        ),
        (
            "two-sockets",
            ["-i", FIRST, "-s", "suricata:ids,threads=8"],
            f"-l 8-9 --main-lcore 8 -a {FIRST} --socket-mem 0,1024",
            ["CPUs 1-2,10-15 for suricata ids", "sensor CPUs 1-2 are remote"],
        ),
        (
            "nics-apart",
            BALANCER,
            f"-l 0-4 --main-lcore 0 {BOTH} --socket-mem 964,128",
            [f"output {SECOND} (enp65s0, node 1) is on another node"],
        ),
        (
            "nics-apart",
            ["-i", FIRST, "-i", SECOND, "--cores=4", "-s", "ring:probe"],
            f"-l 0-2,7-8 --main-lcore 0 {BOTH} --socket-mem 1024,992",
            ["the inputs are on different nodes"],
        ),
        ("too-few-cores", BALANCER, f"-l 0-1 --main-lcore 0 {BOTH} --socket-mem 726", []),
        (
            "too-few-cores",
            ["-i", FIRST, "-s", "port:enp65s0,name=out"],
            f"-l 0-1 --main-lcore 0 {BOTH} --socket-mem 726",
            [f"- port:{SECOND},name=out", f"{SECOND} on vfio-pci"],
        ),
    ],
)
def test_plan(tmp_path, topology, words, eal, lines):
    text = Host(tmp_path, topology).run("plan", *words)
    assert yaml.safe_load(text)["eal"] == eal
    assert [line for line in lines if line not in text] == []
    assert not list(tmp_path.iterdir())

    (tmp_path / "plan.yaml").write_text(text)
    primary = program("headgate-agent" if "--role=agent" in words else "headgate")
    subprocess.run([primary, "--check", "-c", tmp_path / "plan.yaml"], check=True)


@pytest.mark.parametrize(
    ("topology", "words", "complaint"),
    [
        ("too-few-cores", ["-i", FIRST], "forwarding needs 1 and local sensors 1"),
        ("too-few-cores", [*BALANCER, "--cores=2"], "only 1 are free"),
        ("hyperthreads", [*BALANCER, "--cores=6"], "only 5 are free"),
        ("one-socket", ["-i", FIRST, "-s", "ring:a,count=4000000000"], "too few cores"),
        ("one-socket", [*BALANCER, "--flows=60000000"], "lower --rule-memory"),
        ("one-socket", [*BALANCER, "--rule-memory=60000"], "lower --rule-memory"),
        ("one-socket", [], "there is nothing to plan for"),
        ("one-socket", ["-i", "eth9"], f"choose from {FIRST} (enp33s0, node 0)"),
        ("one-socket", ["-i", "0000:00:1f.2"], "is no PCI Ethernet card"),
        ("one-socket", ["-i", FIRST, "-o", SECOND], "no sensor is behind it"),
        ("one-socket", ["-i", FIRST, "-s", "ring:a,name=../../x"], "cannot be a unit's"),
        ("one-socket", ["-i", FIRST, "-o", SECOND, "-s", "agent:02:00"], "'02:00' is not a MAC address"),
        ("one-socket", ["-i", FIRST, "--cores=0"], "is no count"),
    ],
)
def test_refusal(tmp_path, topology, words, complaint):
    assert complaint in Host(tmp_path, topology).run("plan", *words, status=2)


def test_a_sensor_stays_text(tmp_path):
    sensor = "pcap:/var/lib/headgate/a: 'b' #c.pcap"
    text = Host(tmp_path, "one-socket").run("plan", "-i", FIRST, "-s", sensor)
    assert yaml.safe_load(text)["sensor"] == [sensor]


def test_cpus_past_dpdks_lcores_are_mapped(tmp_path):
    host = Host(tmp_path, "too-few-cores")
    host.edit_topology(tmp_path / "big.xml", '"PU" os_index="1"', '"PU" os_index="200"')
    assert "eal: --lcores 0@0,1@200 " in host.run("plan", *BALANCER)


def test_a_broken_recording_is_named(tmp_path):
    host = Host(tmp_path, "one-socket")
    host.edit_topology(tmp_path / "cut.xml", "</topology>", "")
    assert "cut.xml: not a topology" in host.run("plan", *BALANCER, status=2)


def test_an_input_keeps_its_mtu(tmp_path):
    host = Host(tmp_path, "one-socket")
    assert yaml.safe_load(host.run("plan", "-i", "enp33s0,mtu=1500"))["input"] == [f"{FIRST},mtu=1500"]
    assert "mtu: '5'" in host.run("plan", "-i", "enp33s0,mtu=5", status=2)


def test_a_card_that_receives_in_jumbo_buffers_gets_memory_for_them(tmp_path):
    host = Host(tmp_path, "one-socket")
    host.edit_topology(tmp_path / "mellanox.xml", "0200 [8086:", "0200 [15b3:")
    # Four queues of 41.5 MB more than the 964 of another card.
    assert "--socket-mem 1130" in host.run("plan", *BALANCER)


SITE = """\
# Our border.
eal: -l 0-2 --file-prefix site -a 21:00.0,rx_low_latency=1 --socket-mem=1  # by hand
inputs: ["21:00.0,mtu=9000"]
output: "41:00.0"
flows: 2M
rules: drop.rules
home:
groups:
  ids:
    sensors:
      - agent:02:00:00:00:01:01,output=41:00.0
  flows: {sensors: "ring:probe,count=2", key: flow}
  disk: {sensors: "pcap:all.pcap,size=1G"}
# The end.
"""


@pytest.mark.parametrize("word", ["off", "Off", "false", "NO"])
def test_a_history_that_is_off_does_not_become_a_file(tmp_path, word):
    host = Host(tmp_path, "one-socket")
    host.write("site.yaml", f'input: "21:00.0"\nsensor: ring:r\nhistory: {word}\n')
    assert f"history: {word}\n" in host.run("plan", "-c", tmp_path / "site.yaml")


def test_a_count_in_hexadecimal_is_planned_for(tmp_path):
    host = Host(tmp_path, "one-socket")

    def flags(buffers):
        host.write("site.yaml", f'input: "21:00.0"\nsensor: ring:r\nbuffers: {buffers}\n')
        return yaml.safe_load(host.run("plan", "-c", tmp_path / "site.yaml"))["eal"]

    assert flags("0x40000") == flags(1 << 18) != flags("100k")


@pytest.mark.parametrize("text", [SITE, json.dumps(yaml.safe_load(SITE))])
def test_a_users_file_is_planned_for_and_keeps_what_it_says(tmp_path, text):
    host = Host(tmp_path, "one-socket")
    host.write("site/drop.rules", "drop port 873\n")
    host.write("site/site.yaml", text)
    planned = host.run("plan", "-c", tmp_path / "site/site.yaml")
    alike = host.run("plan", *BALANCER, "-s", "ring:probe,count=2", "--cores=2", "--flows=2000000")
    assert planned.startswith(alike[: alike.index("eal:")])
    assert ("# Our border." in planned, "# The end." in planned) == (text == SITE,) * 2

    settings, memory = yaml.load(planned, yaml.BaseLoader), yaml.safe_load(alike)["eal"].split()[-1]
    own = "--file-prefix site -a 21:00.0,rx_low_latency=1"
    assert settings["eal"] == f"-l 0-2 --main-lcore 0 -a {SECOND} --socket-mem {memory} {own}"
    assert (settings["inputs"], settings["rules"]) == ([f"{FIRST},mtu=9000"], f"{tmp_path}/site/drop.rules")
    assert settings["groups"] == {
        "ids": {"sensors": [f"{AGENT},output={SECOND}"]},
        "flows": {"sensors": "ring:probe,count=2", "key": "flow"},
        "disk": {"sensors": f"pcap:{tmp_path}/site/all.pcap,size=1G"},
    }


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("input: [", "site.yaml: cannot be understood"),
        ("groups: [a]", "site.yaml: cannot be understood"),
        ("key: flow", "site.yaml: there is no input"),
        ("input: eth9", "site.yaml: 'eth9' is no PCI Ethernet card"),
        ("input: enp33s0\nkey: port", "site.yaml:2: key: 'port' is unknown"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, complaint):
    host = Host(tmp_path, "one-socket")
    host.write("site.yaml", text)
    assert complaint in host.run("plan", "-c", tmp_path / "site.yaml", status=2)


@pytest.mark.parametrize(("suffix", "groups"), [("", 2), (",group=default", 1)])
def test_each_tool_of_a_plan_sees_everything_unless_they_share_a_group(tmp_path, suffix, groups):
    sensors = ["-s", f"suricata:ids{suffix}", "-s", f"ring:probe{suffix}"]
    (tmp_path / "plan.yaml").write_text(Host(tmp_path, "one-socket").run("plan", "-i", FIRST, *sensors))
    verdict = subprocess.check_output(
        [program("headgate"), "--check", "-c", tmp_path / "plan.yaml"], text=True
    )
    assert f"groups {groups}, sensors 2" in verdict
