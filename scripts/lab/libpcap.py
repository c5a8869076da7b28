"""A feed, opened in this process by the calls of libpcap, as a C program would make them."""

import ctypes
import os
from pathlib import Path
from typing import Any, NamedTuple, Self

from .build import program
from .process import LabError

BREAK = -2


class Header(ctypes.Structure):
    _fields_ = (
        ("seconds", ctypes.c_long),
        ("fraction", ctypes.c_long),
        ("captured", ctypes.c_uint32),
        ("length", ctypes.c_uint32),
    )


class Packet(NamedTuple):
    seconds: int
    fraction: int
    length: int
    frame: bytes


class Stats(NamedTuple):
    received: int
    dropped: int


class Capture:
    """An activated feed. Each setting names a pcap_set_ function, as in Capture(control, "f", snaplen=96)."""

    def __init__(self, control: Path, feed: str, **settings: int) -> None:
        self.library = ctypes.CDLL(str(program("libheadgate-pcap.so")))
        self.library.pcap_create.restype = ctypes.c_void_p
        self.library.pcap_geterr.restype = ctypes.c_char_p
        self.errors = ctypes.create_string_buffer(256)
        self.handle = ctypes.c_void_p(self.library.pcap_create(f"feed:{feed}".encode(), self.errors))
        os.environ["HEADGATE_CONTROL"] = str(control)
        try:
            for name, value in settings.items():
                self.check(f"set_{name}", value)
            self.check("activate")
        except LabError:
            self.close()
            raise
        finally:
            del os.environ["HEADGATE_CONTROL"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.handle:
            self.call("close")
        self.handle = ctypes.c_void_p()

    def call(self, function: str, *arguments: object) -> Any:
        """Call pcap_FUNCTION with the handle and these arguments."""
        return getattr(self.library, f"pcap_{function}")(self.handle, *arguments)

    def check(self, function: str, *arguments: object) -> int:
        """The same, for a function that must not fail."""
        status: int = self.call(function, *arguments)
        if status < 0:
            raise LabError(f"pcap_{function} gave {status}: {self.call('geterr').decode()}")
        return status

    def set_filter(self, text: str) -> None:
        compiled = ctypes.create_string_buffer(16)
        self.check("compile", compiled, text.encode(), 1, 0)
        self.check("setfilter", compiled)
        self.library.pcap_freecode(compiled)

    def next(self) -> Packet | None:
        """The result of pcap_next_ex, or None if that has no packet."""
        header, frame = ctypes.POINTER(Header)(), ctypes.c_void_p()
        if not self.check("next_ex", ctypes.byref(header), ctypes.byref(frame)):
            return None
        fields = header.contents
        return Packet(
            fields.seconds, fields.fraction, fields.length, ctypes.string_at(frame, fields.captured)
        )

    def stats(self) -> Stats:
        counts = (ctypes.c_uint * 3)()
        self.check("stats", counts)
        return Stats(counts[0], counts[1])
