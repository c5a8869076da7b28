"""scripts/check-layers, on a small tree that keeps every rule until a test adds lines to it."""

import shutil
import subprocess

import pytest

from lab import ROOT

SOUND_TREE = {
    "src/base/text.h": "#include <stdio.h>",
    "src/flow/table.h": '#include "base/text.h"',
    "src/flow/table.c": '#include "flow/table.h"',
    "src/datapath/loop.h": '#include "flow/table.h"',
    "src/config/options.h": '#include "base/text.h"',
    "src/config/limits.h": "",
    "src/control/health.h": '#include "config/options.h"\n#include "datapath/loop.h"',
    "src/cmd/headgate.c": '#include "agents/suricata/attach.h"\n#include "control/health.h"',
    "agents/suricata/attach.h": '#include "base/text.h"',
    "agents/agent/main.c": '#include "agents/suricata/attach.h"',
    "agents/agent/run.h": '#include "agents/suricata/attach.h"',
    "scripts/lab/__init__.py": "from .lab import Lab",
    "scripts/lab/lab.py": "import os\nfrom . import pcap\nfrom .primary import Primary",
    "scripts/lab/primary.py": "from .pcap import write",
    "scripts/lab/pcap.py": "",
    "scripts/benchmarks/rows.py": "from lab import Lab",
    "scripts/benchmarks/report.py": "",
    "scripts/soaking/faults.py": "from lab import Lab",
    "src/host/headgate_host/plan.py": "from .errors import Failure",
    "src/host/headgate_host/errors.py": "",
}


@pytest.fixture
def tree(tmp_path):
    add_lines(tmp_path, SOUND_TREE)
    return tmp_path


def add_lines(tree, files):
    for name, lines in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        with (tree / name).open("a") as file:
            print(lines, file=file)


def check(tree):
    done = subprocess.run([ROOT / "scripts/check-layers", tree], capture_output=True, text=True, check=False)
    return done.returncode, done.stderr


def test_a_sound_tree_passes(tree):
    assert check(tree) == (0, "")


FOLDERS, MODULES = "folders include each other", "modules import each other"
BASE_AND_FLOW = ["src/base/text.h:2: src/flow/table.h", "src/flow/table.h:1: src/base/text.h"]
LAB_AND_PRIMARY = [
    "scripts/lab/lab.py:3: scripts/lab/primary.py",
    "scripts/lab/primary.py:3: scripts/lab/lab.py",
]

# Each case has the lines to add, the one problem that they cause, and the places that must be named.
VIOLATIONS = {
    "two folders": ({"src/base/text.h": '#include "flow/table.h"'}, FOLDERS, BASE_AND_FLOW),
    "a relative include": ({"src/base/text.h": '#  include "../flow/table.h"'}, FOLDERS, BASE_AND_FLOW),
    "angle brackets": ({"src/base/text.h": "#include <flow/table.h>"}, FOLDERS, BASE_AND_FLOW),
    "three folders": (
        {"src/base/text.c": '#include "datapath/loop.h"'},
        FOLDERS,
        [
            "src/base/text.c:1: src/datapath/loop.h",
            "src/datapath/loop.h:1: src/flow/table.h",
            "src/flow/table.h:1: src/base/text.h",
        ],
    ),
    "two folders in agents": (
        {"agents/suricata/attach.c": '#include "agents/agent/run.h"'},
        FOLDERS,
        ["agents/suricata/attach.c:1: agents/agent/run.h", "agents/agent/main.c:1: agents/suricata/attach.h"],
    ),
    "the datapath includes config": (
        {"src/datapath/loop.c": '#include "config/limits.h"'},
        "the datapath must not reach src/config: src/datapath -> src/config",
        ["src/datapath/loop.c:1: src/config/limits.h"],
    ),
    "the datapath reaches config through another folder": (
        {"src/flow/table.c": '#include "config/limits.h"'},
        "the datapath must not reach src/config: src/datapath -> src/flow -> src/config",
        ["src/datapath/loop.h:1: src/flow/table.h", "src/flow/table.c:2: src/config/limits.h"],
    ),
    "a folder in the datapath includes control": (
        {"src/datapath/rx/poll.c": '#include "control/health.h"'},
        "the datapath must not reach src/control",
        ["src/datapath/rx/poll.c:1: src/control/health.h"],
    ),
    "a library includes from agents": (
        {"src/control/health.c": '#include "agents/suricata/attach.h"'},
        "only src/cmd/*.c may include from agents/",
        ["src/control/health.c:1: agents/suricata/attach.h"],
    ),
    "a header beside the main files includes from agents": (
        {"src/cmd/common.h": '#include "agents/suricata/attach.h"'},
        "only src/cmd/*.c may include from agents/",
        ["src/cmd/common.h:1: agents/suricata/attach.h"],
    ),
    "an import under TYPE_CHECKING": (
        {"scripts/lab/primary.py": "if TYPE_CHECKING:\n    from .lab import Lab"},
        MODULES,
        LAB_AND_PRIMARY,
    ),
    "an import in a function": (
        {"scripts/lab/primary.py": "def start():\n    import lab.lab"},
        MODULES,
        LAB_AND_PRIMARY,
    ),
    "a module imports from its own package": (
        {"scripts/lab/primary.py": "from . import Lab"},
        MODULES,
        [
            "scripts/lab/__init__.py:1: scripts/lab/lab.py",
            "scripts/lab/lab.py:3: scripts/lab/primary.py",
            "scripts/lab/primary.py:2: scripts/lab/__init__.py",
        ],
    ),
    "two modules of the host tool": (
        {"src/host/headgate_host/errors.py": "from . import plan"},
        MODULES,
        [
            "src/host/headgate_host/errors.py:2: src/host/headgate_host/plan.py",
            "src/host/headgate_host/plan.py:1: src/host/headgate_host/errors.py",
        ],
    ),
    "two packages": (
        {"scripts/lab/pcap.py": "from benchmarks import report"},
        "packages import each other",
        [
            "scripts/lab/pcap.py:2: scripts/benchmarks/report.py",
            "scripts/benchmarks/rows.py:1: scripts/lab/__init__.py",
        ],
    ),
}


@pytest.mark.parametrize(("added", "problem", "places"), VIOLATIONS.values(), ids=VIOLATIONS)
def test_a_violation_fails_and_names_its_lines(tree, added, problem, places):
    add_lines(tree, added)
    status, message = check(tree)
    heading, *lines = message.splitlines()
    assert status == 1
    assert heading.startswith(f"check-layers: {problem}")
    assert sorted(map(str.strip, lines)) == sorted(places)


def test_separate_cycles_are_all_reported(tree):
    add_lines(tree, VIOLATIONS["two folders"][0] | VIOLATIONS["two folders in agents"][0])
    assert check(tree)[1].count(FOLDERS) == 2


def test_a_rule_whose_folder_is_gone_fails(tree):
    shutil.rmtree(tree / "src/datapath")
    status, message = check(tree)
    assert status == 1
    assert f"there is no folder {tree}/src/datapath" in message
