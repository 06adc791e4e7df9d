"""`twtick crawl`. The crawler is imported inside each command, since Arrow is slow to load."""

import typer

from twtick.cli.commands.crawl import check, fetch, show

app = typer.Typer(name="crawl", help="Keep end-of-day data in Parquet.", no_args_is_help=True)
app.command()(fetch.run)
app.command()(show.status)
app.command()(check.check)
app.command()(fetch.reparse)
app.command("list")(show.list_datasets)
