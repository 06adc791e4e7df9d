import typer

from twtick.cli.local_servers import home_stack, print_status

app = typer.Typer()


@app.command()
def down() -> None:
    """Stop the local servers. Their data stays."""
    stack = home_stack()
    stack.down()
    print_status(stack.status())
