import typer

from twtick.cli.console import console
from twtick.cli.local_servers import home_stack, print_status

app = typer.Typer()


@app.command()
def up() -> None:
    """Start Kafka and QuestDB in the background, with their data under TWTICK_HOME."""
    stack = home_stack()
    stack.up(console.print)
    print_status(stack.status())
