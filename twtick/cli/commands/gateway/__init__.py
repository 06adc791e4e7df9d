"""`twtick gateway`: the server, its sources, and the tools for a source's author."""

import typer

from twtick.cli.commands.gateway import authors, operate, source

app = typer.Typer(name="gateway", help="Let other feeds push ticks in.", no_args_is_help=True)
app.add_typer(operate.app)
app.add_typer(source.app)
app.add_typer(authors.app)
