"""Where the programs are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEADGATE_BUILD", ROOT / "build")).resolve()


def program(name: str) -> Path:
    path = BUILD / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built; run ninja there, or set HEADGATE_BUILD")
    return path
