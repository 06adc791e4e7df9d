from pathlib import Path
from typing import Annotated

import typer

from connectors import bar_files
from operators.rules import BarRules
from schemas.settings import Settings
from twtick.cli.console import console
from twtick.cli.file_progress import FileProgress, FilesArgument
from twtick.files import file_records

app = typer.Typer()


@app.command()
def bars(
    files: FilesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .parquet or .csv file.")],
) -> None:
    """Turn TAIFEX files into one-minute bars, with no server."""
    bar_files.check_output(output)
    rules = BarRules.of(Settings.load(), show_forming=False)
    with FileProgress(files) as progress:
        chunks = file_records(progress, rules, progress.advance)
        table = bar_files.fullest([bar_files.to_table(records.bars) for records in chunks])
    bar_files.write_table(table, output)
    console.print(f"Wrote {len(table):,} bars to {output}")
