"""headgate-host apply and undo, always under a root of the test's own. tests/vm does it for real."""

import subprocess

import pytest

from host import AGENT, FIRST, SECOND, Host

GRUB = "etc/default/grub.d/headgate.cfg"
DAEMON_DROP_IN = "etc/systemd/system/headgate.service.d/headgate-host.conf"


@pytest.fixture
def host(tmp_path):
    """Its first NIC has no kernel interface, as when it is on vfio-pci already."""
    (tmp_path / "root").mkdir()
    made = Host(tmp_path / "root", "nics-apart")
    made.edit_topology(tmp_path / "bound.xml", 'name="Address" value="02:00:00:00:00:01"', 'name="" value=""')
    return made


@pytest.fixture
def with_link():
    """Makes a wrapper that runs a command in a fresh namespace, in which the second NIC's interface is up."""
    unshare = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("cannot make a network namespace")
    start = "ip link add enp65s0 up type veth peer name other; ip link set other up"
    return lambda setup="true": [*unshare, "sh", "-ec", f'{start}; {setup}; exec "$@"', "sh"]


def test_apply_then_undo_leaves_no_file(host):
    host.run("apply", "-i", FIRST, "--realtime", "-s", "suricata:ids,threads=2", "-s", "tap:zeek0")
    files = host.files()
    shell = f'GRUB_CMDLINE_LINUX=quiet; {files[GRUB]} echo "$GRUB_CMDLINE_LINUX"'
    assert subprocess.check_output(["sh", "-c", shell], text=True).startswith("quiet intel_iommu=on ")
    assert files[f"etc/driverctl.d/pci-{FIRST}"] == "vfio-pci\n"
    assert "sched_rt_runtime_us = -1" in files["etc/sysctl.d/90-headgate.conf"]
    assert "realtime $MAINPID" in files[DAEMON_DROP_IN]
    assert "AmbientCapabilities=CAP_NET_ADMIN" in files[DAEMON_DROP_IN]
    assert "CPUS=3,4\n" in files["etc/systemd/system/headgate-suricata@ids.service.d/headgate-host.conf"]
    host.run("undo")
    assert host.files() == {}
    assert host.run("undo") == "Nothing to undo.\n"


def test_a_new_plan_replaces_the_old(host):
    host.run("apply", "-i", FIRST)
    plain = host.files()
    assert "CAP_" not in plain[DAEMON_DROP_IN]
    host.run("apply", "-i", FIRST, "--realtime", "-s", "ring:probe")
    host.run("apply", "-i", FIRST)
    assert host.files() == plain


def test_two_roles_share_a_machine(host, with_link):
    host.run("apply", "-i", FIRST, "--cores=2", "-s", "ring:probe")
    daemon_alone = host.files()
    assert "the daemon has it" in host.run("apply", "--role=agent", "-i", FIRST, status=2)
    text = host.run(
        "apply", "--role=agent", "-i", SECOND, "-s", "suricata:ids,threads=5", wrapper=with_link()
    )
    assert "CPUs 4,8-11 for suricata ids" in text
    # The daemon has two queues and cores, in 806 MB. The agent has one of each, in 726 MB.
    assert "hugepages=0:403,1:363 isolcpus=managed_irq,domain,1-2,7 " in host.files()[GRUB]
    host.run("undo", "--role=agent")
    assert host.files() == daemon_alone


def test_edits_are_never_lost(host):
    host.run("apply", "-i", FIRST)
    host.write("etc/headgate/headgate.yaml", "mine\n")
    host.run("apply", "-i", FIRST, "--realtime")
    before = host.files()
    assert "edited by hand" in host.run("apply", "-i", FIRST, "--cores=2", status=2)
    assert host.files() == before
    assert "kept /etc/headgate/headgate.yaml" in host.run("undo")
    assert host.files() == {"etc/headgate/headgate.yaml": "mine\n"}


def test_the_file_may_be_edited_and_applied_again(host):
    config, options = "etc/headgate/headgate.yaml", ["-i", FIRST, "-s", "suricata:ids"]
    host.run("apply", *options, "--realtime")
    host.write("etc/headgate/drop.rules", "drop port 873\n")
    edits = "- ring:probe,group=flows  # for the NOC\nrules: drop.rules\n"
    host.write(config, host.files()[config] + edits)
    assert "too few cores" in host.run("apply", "--cores=99", status=2)

    assert f"updated /{config}" in host.run("apply", "--cores=2")
    files = host.files()
    assert files[config].endswith(edits)
    assert "eal: -l 0-2 " in files[config]
    assert "etc/systemd/system/headgate-ipfixprobe@probe.service.d/headgate-host.conf" in files
    assert "realtime $MAINPID" in files[DAEMON_DROP_IN]

    for _ in range(2):
        host.run("apply", *options, "--cores=3")
        assert host.files()[config].endswith(edits)
    assert "eal: -l 0-3 " in host.files()[config]
    assert "its sensor was edited by hand" in host.run("apply", "-i", FIRST, "-s", "tap:t", status=2)
    host.run("undo")
    assert host.files().keys() == {config, "etc/headgate/drop.rules"}


def test_a_file_from_elsewhere_is_installed_and_replaced_like_any_plan(host, tmp_path):
    for key in ("flow", "home"):
        (tmp_path / "site.yaml").write_text(f"input: {FIRST}\nkey: {key}\n")
        host.run("apply", "-c", tmp_path / "site.yaml")
        assert f"key: {key}\nsensor:\n- suricata:ids," in host.files()["etc/headgate/headgate.yaml"]
    host.run("undo")
    assert host.files() == {}


def test_rival_kernel_parameters_are_refused(host):
    host.write("etc/default/grub", '# hugepages=1\nGRUB_CMDLINE_LINUX="isolcpus=3"\n')
    assert "grub:2: sets isolcpus" in host.run("apply", "-i", FIRST, status=2)


@pytest.mark.parametrize(
    ("setup", "complaint"),
    [
        ("ip address add 192.0.2.1/24 dev enp65s0", "has the address 192.0.2.1"),
        ("ip address add 2001:db8::1/64 dev enp65s0", "has the address 2001:db8::1"),
        ("ip route add 198.51.100.0/24 dev enp65s0 table 7", "has a route to 198.51.100.0/24"),
        ("ip -6 route add default via fe80::1 dev enp65s0", "has a route to default"),
    ],
)
def test_a_nic_in_use_is_refused(host, with_link, setup, complaint):
    words = ["-i", FIRST, "-o", SECOND, "-s", AGENT]
    assert complaint in host.run("apply", *words, status=2, wrapper=with_link(setup))
    assert host.files() == {}


def test_a_port_sensors_nic_in_use_is_refused(host, with_link):
    wrapper = with_link("ip address add 192.0.2.1/24 dev enp65s0")
    assert "has the address" in host.run(
        "apply", "-i", FIRST, "-s", "port:enp65s0", status=2, wrapper=wrapper
    )


def test_a_nic_under_a_bond_is_refused(host, with_link):
    host.write("sys/class/net/enp65s0/upper_bond0", "")
    assert "carries bond0" in host.run("apply", "-i", SECOND, status=2, wrapper=with_link())


def test_a_mellanox_card_keeps_its_driver(host, tmp_path):
    host.edit_topology(tmp_path / "mellanox.xml", "0200 [8086:", "0200 [15b3:")
    host.run("apply", "-i", FIRST)
    assert not any(
        "vfio" in text or "driverctl" in name for name, text in host.files().items() if "etc/" in name
    )
    assert "infiniband_verbs" in host.files()[DAEMON_DROP_IN]


def test_each_feeds_unit_gets_a_core_of_its_own(host):
    host.run("apply", "-i", FIRST, "-s", "feed:zeek,count=2,name=workers")
    files = host.files()
    for feed, cpu in (("zeek0", 4), ("zeek1", 5)):
        drop_in = files[f"etc/systemd/system/headgate-feed@{feed}.service.d/headgate-host.conf"]
        assert f"CPUAffinity={cpu}\n" in drop_in
    assert "CAP_" not in files[DAEMON_DROP_IN]


@pytest.mark.parametrize("words", [["--kernel", "-i", "enp65s0"], ["-i", "other"]])
def test_an_agent_can_share_an_interface_with_the_kernel(host, with_link, words):
    wrapper = with_link("ip address add 192.0.2.1/24 dev enp65s0")
    summary = host.run("apply", "--role=agent", *words, "-s", "feed:zeek", wrapper=wrapper)
    assert f"{words[-1]} as a kernel interface" in summary
    files = host.files()
    assert not [name for name in files if "driverctl" in name or "udev" in name]
    assert f"input:\n- {words[-1]}\n" in files["etc/headgate/agent.yaml"]
    assert " -a " not in files["etc/headgate/agent.yaml"]

    # A plan for the file itself takes no NIC away either.
    host.run("apply", "--role=agent", wrapper=wrapper)
    assert not [name for name in host.files() if "driverctl" in name]


@pytest.mark.parametrize(
    ("flags", "status", "line"),
    [("0x1003", 0, "eth1 is up"), ("0x1002", 0, "ip link set eth1 up"), (None, 1, "eth1 does not exist")],
)
def test_the_check_of_a_kernel_interface_asks_for_no_hugepages_or_iommu(host, flags, status, line):
    host.write("etc/headgate/headgate.yaml", "input: eth1\nsensor: feed:zeek\n")
    if flags:
        host.write("sys/class/net/eth1/flags", flags)
    report = host.run("check", status=status)
    assert line in report
    assert "none are needed" in report
    assert "IOMMU" not in report
