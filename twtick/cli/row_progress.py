"""A progress bar for work that is counted in rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from twtick.cli.console import console


@contextmanager
def row_progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes the rows just done and the total."""
    if not console.is_terminal:
        yield lambda rows, total: None
        return
    with Progress(console=console, transient=True) as progress:
        task = progress.add_task(description, total=None)
        yield lambda rows, total: progress.update(task, advance=rows, total=total)
