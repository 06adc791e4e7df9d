"""The one place that imports the SDK, which reads its environment as it loads."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

# The SDK's stubs disagree with its behaviour, so its objects are untyped here.
Api = Any
ApiFactory = Callable[[bool], Api]


def load_sdk() -> Any:
    # Its cache keeps empty days too, so a retry would never see history that came late.
    os.environ.setdefault("SJ_DATASTORE_ENABLED", "false")
    # Its own log lands in the working directory, and we cannot keep keys out of it.
    os.environ.setdefault("SJ_LOG_PATH", os.devnull)
    return import_module("shioaji")


def real_api(simulation: bool) -> Api:
    """Opens connections at once, before any login."""
    return load_sdk().Shioaji(simulation=simulation)
