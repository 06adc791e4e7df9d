"""Messages and progress go to standard error, leaving standard output for results."""

from rich.console import Console

# Markup is off because messages quote users' file names and values.
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True, emoji=False)
