"""A user's configuration file: what it says, and changing some keys while the rest stays as written."""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .errors import Refusal

Settings = dict[str, Any]
NULLS = ("", "~", "null")
SWITCHES = ("on", "off", "true", "false", "yes", "no")
POWERS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def spellings(key: str) -> tuple[str, str]:
    """The key of a list may be singular or plural."""
    return key, f"{key}s"


def listed(value: object) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item not in NULLS]


def items(settings: Settings, key: str) -> list[str]:
    return [item for spelling in spellings(key) for item in listed(settings.get(spelling, []))]


def groups(settings: Settings) -> Settings:
    """The settings of each group, by its name."""
    found: Any = settings.get("groups", settings.get("group", ""))
    return (
        {}
        if found in NULLS
        else {name: {} if its in NULLS else dict(its) for name, its in dict(found).items()}
    )


def sensors(settings: Settings) -> list[str]:
    """Those of the top level and of every group."""
    return [
        sensor
        for part in (settings, *groups(settings).values())
        for sensor in items(part, "sensor") + [f"ring:{ring}" for ring in items(part, "ring")]
    ]


def eal_words(settings: Settings) -> list[str]:
    return [word for word in shlex.split(" ".join(listed(settings.get("eal", [])))) if word != "--"]


def count(settings: Settings, key: str) -> int | None:
    """A value such as 64k. The program's own --check refuses what is none."""
    match = re.fullmatch(r"(0x[\da-f]+|\d+)([kmg]?)", str(settings.get(key, "")).lower())
    return int(match[1], 16 if "x" in match[1] else 10) * POWERS[match[2]] if match else None


def mapped(settings: Settings, key: str, change: Callable[[str], str]) -> Settings:
    """A copy in which change has been applied to each value of the key, in the groups too."""

    def within(part: Settings) -> Settings:
        result = dict(part)
        for spelling in part.keys() & spellings(key):
            old = listed(part[spelling])
            if (new := [*map(change, old)]) != old:
                result[spelling] = new if isinstance(part[spelling], list) else new[0]
        return result

    result, before = within(settings), groups(settings)
    if (after := {name: within(group) for name, group in before.items()}) != before:
        result["groups" if "groups" in settings else "group"] = after
    return result


class _Dumper(yaml.SafeDumper):  # type: ignore[misc, unused-ignore]
    """Writes an empty value as nothing, which is how it was read."""

    def represent_text(self, text: str) -> yaml.Node:
        return (
            self.represent_scalar("tag:yaml.org,2002:null", text)
            if text in NULLS
            else self.represent_str(text)
        )


_Dumper.add_representer(str, _Dumper.represent_text)


def _dump(settings: Settings) -> str:
    return str(yaml.dump(settings, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True))


def _load(text: str) -> Any:
    # Any other loader takes 0000:00:03.0 for a number in base 60.
    return yaml.load(text, yaml.BaseLoader)


def _end(node: yaml.Node) -> int:
    """A block's own end lies after the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    settings: Settings

    def rewritten(self, settings: Settings) -> str:
        """The text with these settings. Keys that stay the same keep their layout and comments."""
        text, pairs = self.text, yaml.compose(self.text, yaml.BaseLoader).value
        for key, value in reversed(pairs):
            if settings.get(key.value) != self.settings[key.value]:
                new = _dump({key.value: settings[key.value]}).rstrip() if key.value in settings else ""
                text = text[: key.start_mark.index] + new + text[_end(value) :]
        if added := {key: value for key, value in settings.items() if key not in self.settings}:
            text = text.rstrip("\n") + "\n" + _dump(added)
        with suppress(yaml.YAMLError):
            if _load(text) == settings:
                return text
        # Anchors, or a mapping in braces, do not allow changing one key at a time.
        return _dump(settings)

    def with_full_paths(self, settings: Settings) -> Settings:
        """The same settings, for a file in any other folder."""

        def full(path: str) -> str:
            return str(self.path.absolute().parent / path)

        def sensor_with_full_path(sensor: str) -> str:
            return re.sub(
                r"^(\s*pcap\s*:\s*)([^,]+)", lambda m: m[1] + full(m[2]), sensor, flags=re.IGNORECASE
            )

        for key in ("rule", "control", "state"):
            settings = mapped(settings, key, full)
        settings = mapped(settings, "history", lambda path: path if path.lower() in SWITCHES else full(path))
        return mapped(settings, "sensor", sensor_with_full_path)


def not_understood(path: Path, error: Exception) -> Refusal:
    cause = " ".join(str(error).split())
    return Refusal(f"{path}: cannot be understood ({cause}); see what 'headgate --check' says")


def read_document(path: Path) -> Document:
    """Raises Refusal unless the functions above can take its settings."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = _load(text)
        if not isinstance(settings, dict):
            raise TypeError("it is no mapping of options")
        sensors(settings)
        eal_words(settings)
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise not_understood(path, error) from None
    return Document(path, text, settings)
