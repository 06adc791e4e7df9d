"""Arguments that the subcommands share."""

from typing import Annotated

import typer

Datasets = Annotated[
    list[str], typer.Argument(metavar="DATASET...", help="Names from `crawl list`, or `all`.")
]
AnyDatasets = Annotated[
    list[str] | None,
    typer.Argument(metavar="[DATASET]...", help="By default, all that have been crawled."),
]
Start = Annotated[str | None, typer.Option(metavar="DATE", help="The first day.")]
End = Annotated[str | None, typer.Option(metavar="DATE", help="The day after the last.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
