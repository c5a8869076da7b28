"""What meson installs: the systemd units, judged offline, and completion. tests/vm runs the units."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from lab.build import BUILD, ROOT

UNITS = [
    f"{primary}{reader}.service"
    for primary in ("headgate", "headgate-agent")
    for reader in ("", "-suricata@", "-ipfixprobe@")
]
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


@pytest.mark.needs("systemd-analyze")
@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_is_sound_and_sandboxed(unit):
    command = ["systemd-analyze", "security", "--offline=true", BUILD / "configs/systemd" / unit]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not re.search(r"^/\S*headgate\S*:\d+: ", done.stderr, re.MULTILINE), done.stderr
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", done.stdout)[1]) <= 3.0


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
