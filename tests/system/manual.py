"""Runs the commands on a page of the manual, and compares what they print with what the page shows.

A `console` block holds commands, each after a prompt that may name a host, and their output. A line of
"..." stands for any lines. A block whose first line is a comment with a path holds that file.
"""

import re
from typing import NamedTuple

from lab import ROOT, LabError, wait_until
from lab.hosts import Host

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(\w*)\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
# These differ between runs or machines: dates, times, durations, shares, versions and the size of tables.
VARYING = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d/\d\d/\d{4}|\d\d:\d\d:\d\d[.\d]*|\b(\d+[hms])+\b|\b[\d.]+%"
    r"|(?<=headgate )\d+\.\d+\.\d+|(?<=Buffers: ).*|(?<=Connections: ).*"
)
# A number that is no part of a name or an address.
COUNT = re.compile(r"(?<![\w.:/])\d+(,\d+)*(\.\d+)?(?![\w.:])")


class Step(NamedTuple):
    host: str
    command: str
    output: str
    files: dict[str, str]  # Those that the page has shown since the last command.


def steps(text):
    files = {}
    for language, block in BLOCK.findall(text):
        if path := re.match(r"# (/\S+)\n", block):
            files[path[1]] = block
        elif language == "console":
            _, *parts = COMMAND.split(block)
            for host, command, output in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                yield Step(host, command, output, files)
                files = {}


def shows(page_output, output, counts=True):
    """Whether the output is as on the page, but for blanks, what varies and, if so told, the counts."""

    def lines(text):
        text = VARYING.sub("#", text if counts else COUNT.sub("#", text))
        return [" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip()]

    pattern = "".join("(.*\n)*" if line == "...\n" else re.escape(line) for line in lines(page_output))
    return bool(re.fullmatch(pattern, "".join(lines(output))))


class Page:
    """A method that is given words takes the page's next command, which must contain them."""

    def __init__(self, lab, name, hosts=("",)):
        self.name = name
        self.hosts = {host: Host(lab) for host in hosts}
        self.host = self.hosts[hosts[0]]
        self.text = (ROOT / name).read_text()
        self.left = list(steps(self.text))

    def start_quoted(self, command):
        """Start a command that the page gives within a sentence."""
        assert f"`{command}`" in self.text, f"{self.name} does not give {command}"
        return self.host.start(command)

    def run_quoted(self, command):
        return self.start_quoted(command).succeed()

    def skip(self, words):
        step = self.left.pop(0)
        assert words in step.command, f"the next command in {self.name} is {step.command}"
        for path, text in step.files.items():
            self.hosts[step.host].write(path, text)
        return step

    def _start(self, step):
        return self.hosts[step.host].start(step.command.removeprefix("sudo "))

    def _await(self, step, output, counts):
        seen = ""

        def shown():
            nonlocal seen
            seen = output()
            return shows(step.output, seen, counts)

        try:
            wait_until(shown, "the page's output")
        except LabError:
            raise LabError(f"{self.name}: {step.command} printed\n{seen}\nand not\n{step.output}") from None

    def start(self, words, meanwhile=lambda _: None):
        """Start a command that keeps running, or that ends once meanwhile has acted on its process."""
        step = self.skip(words)
        process = self._start(step)
        meanwhile(process)
        self._await(step._replace(output=step.output + "...\n"), process.output, counts=True)
        return process

    def run(self, words, counts=True):
        """Run a command that must succeed and print what the page shows."""
        step = self.skip(words)
        output = self._start(step).succeed()
        assert shows(step.output, output, counts), f"{self.name}: {step.command} printed\n{output}"

    def look(self, words, counts=True):
        """Repeat a command that changes nothing, until the page's output has come about."""
        step = self.skip(words)

        def output():
            process = self._start(step)
            process.wait()
            return process.output()

        self._await(step, output, counts)
