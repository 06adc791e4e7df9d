import json
from typing import Annotated

import typer

from twtick.cli.local_servers import home_stack, print_status

app = typer.Typer()


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show the local servers' addresses and pids."""
    found = home_stack().status()
    if as_json:
        print(json.dumps(found))
    else:
        print_status(found)
