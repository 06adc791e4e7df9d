from typing import Annotated

import typer

from twtick.runner import run_with_recovery, stop_on_signals

app = typer.Typer()
_PATIENCE_SECONDS = 8


@app.command()
def bars(
    snapshot_seconds: Annotated[
        float, typer.Option(min=0.1, max=3600, help="How often to save a recovery snapshot.")
    ] = 5,
) -> None:
    """Build bars from Kafka into QuestDB, resuming where the last run stopped."""
    from flows.bars import flow, service  # Reads the settings, which `--help` should not need.

    settings = service.settings
    _ = settings.kafka_servers, settings.questdb_http  # Fail plainly if neither is set up.
    stop_on_signals(service, _PATIENCE_SECONDS)
    run_with_recovery(flow, settings.recovery_dir("bars"), snapshot_seconds)
