from typing import Annotated

import typer

from flows.replay import build
from schemas import topics
from schemas.settings import Settings
from twtick.cli.console import console
from twtick.cli.file_progress import FileProgress, FilesArgument
from twtick.runner import run_to_end

app = typer.Typer()


@app.command()
def replay(
    files: FilesArgument,
    speed: Annotated[
        float,
        typer.Option(min=0, max=1e9, help="Market seconds for each real second; 0 is unpaced."),
    ] = 0,
) -> None:
    """Publish TAIFEX files' trades to Kafka."""
    with FileProgress(files) as progress:
        run_to_end(build(Settings.load(), progress, speed or None, progress.advance))
        console.print(f"Published {progress.trade_count:,} ticks to {topics.TICKS}")
