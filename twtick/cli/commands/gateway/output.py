"""How the gateway's commands print their results."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from msgspec import json

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(value: object) -> None:
    print(json.encode(value).decode(), flush=True)


def printable(text: str) -> str:
    """A source's text must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def print_columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
