"""`twtick backfill`."""

import typer

from twtick.cli.commands.backfill import audit, loads, loop, upkeep

app = typer.Typer(
    name="backfill",
    help="Find what the record lacks, mend it, and prove the rest.",
    no_args_is_help=True,
)
for _module in (loop, audit, loads, upkeep):
    app.add_typer(_module.app)
