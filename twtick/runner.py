"""Runs a dataflow in this process."""

import logging
import os
import signal
import threading
from datetime import timedelta
from pathlib import Path
from typing import Any

from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig
from bytewax.run import cli_main
from filelock import FileLock, Timeout

from connectors.recovery import DIRECTORY_VARIABLE, ensure_recovery
from connectors.service import Service
from schemas.errors import TwtickError

log = logging.getLogger("twtick")


def run_to_end(flow: Dataflow, **options: Any) -> None:
    """Bytewax wraps whatever a step raises; hand twtick's own errors on unwrapped."""
    try:
        cli_main(flow, **options)
    except RuntimeError as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, TwtickError | KeyboardInterrupt):
            cause = cause.__cause__
        raise cause or error from None


def stop_on_signals(service: Service, patience_seconds: float) -> None:
    """SIGTERM and SIGINT end the sources. If a server holds that up, exit anyway."""

    def give_up() -> None:
        log.warning("Not finished after %g s; exiting. The next start resumes.", patience_seconds)
        os._exit(0)

    def stop(*_: object) -> None:
        service.stopping.set()
        timer = threading.Timer(patience_seconds, give_up)
        timer.daemon = True
        timer.start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)


def run_with_recovery(flow: Dataflow, folder: Path, snapshot_seconds: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", blocking=False):
            ensure_recovery(folder)
            os.environ[DIRECTORY_VARIABLE] = str(folder)
            run_to_end(
                flow,
                epoch_interval=timedelta(seconds=snapshot_seconds),
                recovery_config=RecoveryConfig(folder, timedelta(0)),
            )
    except Timeout:
        raise TwtickError(f"Another `twtick run {flow.flow_id}` is using {folder}") from None
