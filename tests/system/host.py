"""Runs headgate-host on a recorded topology and a root of its own."""

import subprocess
from pathlib import Path

from lab.build import program

TOPOLOGIES = Path(__file__).parent / "topologies"
# Every recorded machine has these two NICs.
FIRST, SECOND = "0000:21:00.0", "0000:41:00.0"
AGENT = "agent:02:00:00:00:01:01"


class Host:
    def __init__(self, root, topology):
        self.root, self.topology = root, TOPOLOGIES / f"{topology}.xml"

    def run(self, command, *words, status=0, wrapper=()):
        """Returns the output, or the complaint of a refusal."""
        line = [*wrapper, program("src/host/headgate-host"), command, "--root", self.root, *words]
        if command in ("check", "plan", "apply"):
            line += ["--topology", self.topology]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout or done.stderr

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def files(self):
        return {str(p.relative_to(self.root)): p.read_text() for p in self.root.rglob("*") if p.is_file()}

    def edit_topology(self, copy, old, new):
        text = self.topology.read_text()
        assert old in text
        copy.write_text(text.replace(old, new))
        self.topology = copy
