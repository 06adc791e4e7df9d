"""A recorder of Taiwan's markets that can prove its record is complete."""

from importlib import import_module
from typing import Any

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {"Client": "twtick.client", "Feeder": "twtick.feeder", "read_eod": "twtick.eod"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
