"""Whatever is wrong at start-up gets one message, with the cause and the cure, and the right status."""

import os
import re
import subprocess

import pytest

from lab import ROOT, Counter, program
from lab.sandbox import hugepage_mounts

LEAST = ["-i", "0", "-s", "pcap:out.pcap"]
NULL = "net_null0,no-rx=1"
SMALL = ["--no-huge", "-m", "256"]


def refusal(lab, status, *command):
    """Run a command that must fail, and return its one line."""
    process = lab.start(*command)
    assert process.wait() == status, process.output()
    (line,) = process.output().splitlines()
    assert re.match(r"headgate[-a-z]*: ", line)
    return line


def help_text(name):
    return subprocess.run([program(name), "--help"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "pages"),
    [
        ("headgate", ["headgate.8"]),
        ("headgate-agent", ["headgate.8", "headgate-agent.8"]),
        ("headgate-split", ["headgate.8", "headgate-split.1"]),
    ],
)
def test_every_option_is_in_the_manual(plain_lab, name, pages):
    manual = "".join((ROOT / "docs/man" / f"{page}.scd").read_text() for page in pages)
    options = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", help_text(name), re.MULTILINE)
    assert len(options) > 15
    assert [option for option in options if f"*{option}*" not in manual] == []
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", plain_lab.run(program(name), "--version"))


@pytest.mark.parametrize(("name", "file"), [("headgate", "headgate.yaml"), ("headgate-agent", "agent.yaml")])
def test_the_examples_pass_the_check(plain_lab, name, file):
    plain_lab.run(program(name), "-c", ROOT / "configs" / file, "--check")
    assert not (plain_lab.folder / "dpdk").exists()


@pytest.mark.parametrize("name", ["headgate", "headgate-agent"])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--snaplem", "99"], "did you mean --snaplen?"),
        (["--no-huge"], "--no-huge is an EAL flag"),
        (["--key", "port"], "--key: 'port' is unknown; write pair,"),
        (["-c", "absent.yaml"], "absent.yaml: No such file"),
        (["-c", "bad.yaml"], "bad.yaml:2: snaplen: '3' is not a whole number from 64"),
        (["--rules", "absent.rules"], "absent.rules"),
        (["--rules", "bad.rules"], "bad.rules:2"),
    ],
)
def test_bad_option_file_or_rule(plain_lab, name, words, message):
    (plain_lab.folder / "bad.yaml").write_text("key: flow\nsnaplen: 3\n")
    (plain_lab.folder / "bad.rules").write_text("pass host 10.0.0.1\ndrop host 10.0.0.8/28\n")
    command = [program(name), *plain_lab.eal(ports=[NULL]), *SMALL, "--", *LEAST, *words]
    assert message in refusal(plain_lab, 2, *command)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--no-hugh"], 2, "did you mean --no-huge?"),
        (["--iova-mode=x"], 2, "--iova-mode"),
        (["-l", "x"], 2, "the lcore set is not valid"),
        (["-c", "zz"], 2, "the lcore set is not valid"),
        (["-l", "5000"], 2, "as in -l 0,1"),
        (["--lcores=0@1000"], 2, "as in -l 0,1"),
        (["--lcores=0@(0,1000)"], 2, "a missing CPU, 1000"),
        (["-c", "0x1" + "0" * 250], 2, "a missing CPU, 1000"),
        (["--lcores=1000@0"], 2, "an lcore id is too high"),
        (["--lcores=(0,1@0"], 2, "the lcore set is not valid"),
        (["--main-lcore=9"], 2, "--main-lcore is not in the lcore set"),
        (["--input=0"], 2, "EAL flags go before --"),
        (["--lcores=0@0", "--main-lcore=1"], 2, "--main-lcore is not in the lcore set"),
        (["--vdev=net_nosuch0"], 2, "no driver knows"),
        (["--vdev=net_pcap0,rx_pcap=absent.pcap"], 1, "absent.pcap: No such file"),
        (["-a", "ffff:ff:1f.7"], 2, "--no-pci shuts out the PCI device ffff:ff:1f.7"),
    ],
)
def test_bad_eal_flag(plain_lab, flags, status, message):
    command = [program("headgate"), "--no-pci", f"--file-prefix={plain_lab.prefix()}", *SMALL, *flags]
    assert message in refusal(plain_lab, status, *command, "--", *LEAST)


@pytest.mark.parametrize(
    ("flag", "words_of_dpdk"),
    [
        ("--of-a-newer-dpdk", "--of-a-newer-dpdk"),
        ("--socket-mem=x", "--socket-mem"),
        ("-dabsent.so", "absent.so"),
    ],
)
def test_dpdk_checks_the_other_flags(plain_lab, flag, words_of_dpdk):
    process = plain_lab.start(program("headgate"), *plain_lab.eal(), flag, "--no-huge", "--", *LEAST)
    assert process.wait() == 2
    assert "headgate: the EAL flags are not valid (DPDK: " in process.output()
    assert words_of_dpdk in process.output()


@pytest.mark.parametrize("lcores", ["-l{0}", "-c{1:#x}", "-c{1:x} ", "--lcores=(0-1, 3)@({0}),2@{0}-{0}"])
def test_each_way_to_name_lcores_starts_dpdk(plain_lab, lcores):
    cpu = min(os.sched_getaffinity(0))
    flags = ["--no-pci", f"--file-prefix={plain_lab.prefix()}", *SMALL, lcores.format(cpu, 1 << cpu)]
    assert "There are no ports" in refusal(plain_lab, 2, program("headgate"), *flags, "--", *LEAST)


def test_runtime_directory_out_of_reach(plain_lab):
    command = [program("headgate"), *plain_lab.eal(), *SMALL, "--", *LEAST, "--control=control.sock"]
    line = refusal(plain_lab, 1, "env", "RUNTIME_DIRECTORY=/dev/null", *command)
    assert "set RUNTIME_DIRECTORY" in line


def test_absent_nic_is_refused_before_dpdk_starts(plain_lab):
    flags = [f"--file-prefix={plain_lab.prefix()}", "--"]
    line = refusal(plain_lab, 2, program("headgate"), *flags, "-i", "ffff:ff:1f.7", "-s", "ring:r")
    assert "no PCI device ffff:ff:1f.7" in line
    assert not (plain_lab.folder / "dpdk").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-i", "eth1"], "The ports are 0 (net_null0)"),
        (["-i", "1"], "The ports are 0 (net_null0)"),
        (["-i", "0", "-o", "net_null0"], "has a use already"),
    ],
)
def test_bad_port(plain_lab, words, message):
    flags = [*plain_lab.eal(ports=[NULL]), *SMALL, "--"]
    assert message in refusal(plain_lab, 2, program("headgate"), *flags, *words, "-s", "pcap:out.pcap")


def test_log_level_shows_what_dpdk_says(plain_lab):
    flags = [*plain_lab.eal(), *SMALL, "--log-level=info", "--"]
    process = plain_lab.start(program("headgate"), *flags, *LEAST)
    assert process.wait() == 2
    assert "EAL: Detected CPU lcores" in process.output()


def test_no_hugepages_mounted(plain_lab):
    flags = [*plain_lab.eal(ports=[NULL]), f"--huge-dir={plain_lab.folder}", "--"]
    line = refusal(plain_lab, 1, program("headgate"), *flags, *LEAST)
    assert "no hugepages are both free and mounted" in line
    assert "headgate-host apply" in line


@pytest.mark.parametrize(
    ("mount", "user", "message"),
    [
        ("size=0", 0, "too few free hugepages"),
        ("size=8M", 0, "packet buffers, which take"),
        ("mode=0755", 65534, "this user may not"),
    ],
)
def test_hugepages_out_of_reach(lab, mount, user, message):
    """A mount that only the program sees stands in for the machine's."""
    pages = lab.path("pages")
    pages.mkdir()
    binary = lab.path("bin") / "headgate"  # The build may be out of the user's reach.
    binary.parent.mkdir()
    binary.write_bytes(program("headgate").read_bytes())
    binary.chmod(0o755)
    os.chown(lab.folder, user, user)
    script = 'mount -t hugetlbfs -o "$1" none "$2" && shift 2 && exec "$@"'
    wrapper = ["unshare", "--mount", "sh", "-c", script, "sh", mount, pages, "setpriv", f"--reuid={user}"]
    command = [binary, *lab.eal(ports=[NULL]), f"--huge-dir={pages}", "--", *LEAST]
    assert message in refusal(lab, 1, *wrapper, *command)


def test_secondary_without_a_primary(plain_lab):
    line = refusal(plain_lab, 1, program("headgate-count"), *plain_lab.eal(), "--", "-r", "r")
    assert "no primary process" in line


def test_secondary_of_a_primary_without_hugepages(lab):
    daemon = lab.daemon(*LEAST, ports=[NULL], eal=SMALL)
    command = [program("headgate-count"), *lab.eal(daemon.prefix), "--", "-r", "r"]
    assert "start the primary on hugepages" in refusal(lab, 1, *command)


def test_neighbours_with_one_prefix(lab):
    daemon = lab.daemon("-i", "0", "-s", "ring:r", ports=[NULL])
    second = [*daemon.command, "--control", lab.path("second.sock")]
    assert f"another primary process (pid {daemon.process.pid})" in refusal(lab, 1, *second)
    elsewhere = lab.path("run")
    elsewhere.mkdir()
    assert "still in use" in refusal(lab, 1, "env", f"RUNTIME_DIRECTORY={elsewhere}", *second)

    reader = Counter(daemon, "r").process
    daemon.process.kill()
    reader.kill()
    assert "no primary process" in refusal(lab, 1, *reader.child.args[3:])
    daemon.start()


def test_a_clean_exit_leaves_no_hugepage_file(lab):
    daemon = lab.daemon("-i", "0", "-s", "ring:r", ports=[NULL])

    def pages():
        return [page for mount in hugepage_mounts() for page in mount.glob(f"{daemon.prefix}map_*")]

    assert pages()
    assert "EAL" not in daemon.stop()
    assert not pages()
