"""A disk that is soon full."""

from pathlib import Path

from .lab import Lab


def small_disk(lab: Lab, size: int) -> Path:
    """A folder on a tmpfs of this many bytes. The mount is private to a process, and ends with the lab."""
    folder = lab.path("disk")
    folder.mkdir()
    script = 'mount -t tmpfs -o "size=$1" small "$0" && echo mounted && exec sleep infinity'
    holder = lab.start("unshare", "--mount", "--propagation=private", "sh", "-c", script, folder, size)
    holder.wait_for_output("mounted")
    return Path(f"/proc/{holder.pid}/root{folder}")
