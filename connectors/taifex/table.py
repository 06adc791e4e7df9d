"""Finds the table in a time-and-sales file and splits it into columns of raw cells."""

import gzip
import io
import re
import zipfile
import zlib
from bisect import bisect_right
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from schemas.errors import InputError

MAX_FILE_BYTES = 2**30
_MAX_TITLE_LINES = 50
_SEPARATORS = b",;\t|"
_SUFFIXES = (".csv", ".rpt", ".txt", ".tsv")

TITLES = {
    "date": "成交日期",
    "product": "商品代號",
    "month": "到期月份",
    "time": "成交時間",
    "price": "成交價格",
    "quantity": "成交數量",
    "strike": "履約價格",
    "right": "買賣權別",
}
_OPTION_ONLY = ("strike", "right")
# Only the header is ever non-ASCII, so nothing is decoded: its titles are looked for as bytes.
_SPELLINGS = {
    name: re.compile(b"|".join(re.escape(title.encode(codec)) for codec in ("cp950", "utf-8")))
    for name, title in TITLES.items()
}
_FILLER = re.compile(rb"[\s,;|\"\x1a=-]*")


class FileError(InputError):
    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(f"{path}: line {line}: {cause}" if line else f"{path}: {cause}")


@dataclass(frozen=True)
class Column:
    """Row `i` holds `cells[codes[i]]`, so each distinct cell need be parsed only once."""

    cells: list[str]
    codes: NDArray[np.int32]


@dataclass(frozen=True)
class RawTable:
    path: Path
    separator: str
    columns: dict[str, Column]
    header_line: int
    rows_before_skipped_lines: list[int]

    def error(self, row: int, cause: str) -> FileError:
        skipped = bisect_right(self.rows_before_skipped_lines, row)
        return FileError(self.path, self.header_line + 1 + row + skipped, cause)


def is_header(cell: bytes) -> bool:
    return bool(_SPELLINGS["date"].search(cell))


def read_table(path: Path) -> RawTable:
    content = _read_bytes(path)
    if b"\n" not in content:  # As Excel saves "CSV (Macintosh)".
        content = content.replace(b"\r", b"\n")
    lines = io.BytesIO(content)
    header_line, header = _find_header(path, lines)
    separator = bytes([max(_SEPARATORS, key=header.count)])
    titles = header.split(separator)
    places = {
        name: place
        for name, spelling in _SPELLINGS.items()
        for place, title in enumerate(titles)
        if spelling.search(title)
    }
    missing = [TITLES[name] for name in TITLES if name not in places and name not in _OPTION_ONLY]
    if missing:
        raise FileError(path, header_line, f"the header has no column {', '.join(missing)}")
    body = pa.py_buffer(content)[lines.tell() :]
    _check_quotes(path, content, lines.tell(), header_line)
    first_row = next((line for line in lines if not _FILLER.fullmatch(line)), None)
    if first_row is None:
        raise FileError(path, header_line, "no trades follow the header")
    # Rows may end in a separator that the header lacks, or the reverse.
    width = max(re.sub(rb'"[^"]*"', b"", first_row).count(separator), *places.values()) + 1
    return _split(path, body, header_line, separator.decode(), width, places)


def _read_bytes(path: Path) -> bytes:
    """The crawler's archive wraps each file in gzip, a zip too."""
    name = path.name.lower()
    try:
        if name.endswith(".gz"):
            with gzip.open(path) as unwrapped:
                content = _read_within_limit(path, unwrapped)
        else:
            _check_size(path, path.stat().st_size)
            content = path.read_bytes()
        if not name.removesuffix(".gz").endswith(".zip"):
            return content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if _is_table(member.filename)]
            if len(members) != 1:
                raise FileError(path, None, f"expected one csv or rpt file, found {len(members)}")
            _check_size(path, members[0].file_size)
            return archive.read(members[0])
    except OSError as error:
        raise FileError(path, None, error.strerror or str(error)) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise FileError(path, None, f"not a readable archive ({error})") from None


def _read_within_limit(path: Path, stream: io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    while block := stream.read(2**24):
        _check_size(path, content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def _is_table(member: str) -> bool:
    name = PurePosixPath(member).name.lower()
    return name.endswith(_SUFFIXES) and not name.startswith(".")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise FileError(path, None, f"it holds more than the limit of {MAX_FILE_BYTES:,} bytes")


def _check_quotes(path: Path, content: bytes, start: int, header_line: int) -> None:
    """An open quote would make one cell of all the lines after it."""
    if content.find(b'"', start) >= 0:
        for number, line in enumerate(io.BytesIO(content[start:]), start=header_line + 1):
            if line.count(b'"') % 2:
                raise FileError(path, number, "a quotation mark is not closed")


def _find_header(path: Path, lines: io.BytesIO) -> tuple[int, bytes]:
    for number, line in enumerate(islice(lines, _MAX_TITLE_LINES), start=1):
        if is_header(line) and _SPELLINGS["product"].search(line):
            return number, line
    raise FileError(
        path,
        1,
        f"no header with {TITLES['date']} and {TITLES['product']} in the first "
        f"{_MAX_TITLE_LINES} lines; expected TAIFEX time and sales, in cp950 or UTF-8",
    )


def _split(
    path: Path,
    body: pa.Buffer,
    header_line: int,
    separator: str,
    width: int,
    places: dict[str, int],
) -> RawTable:
    skipped: list[int] = []
    ragged: list[FileError] = []

    def on_ragged_row(row: csv.InvalidRow) -> str:
        if _FILLER.fullmatch(row.text.encode()):
            skipped.append(row.number - 1 - len(skipped))
            return "skip"
        cause = f"expected {width} fields, found {row.actual_columns}: {row.text[:80]!r}"
        ragged.append(FileError(path, header_line + row.number, cause))
        return "error"

    wanted = {str(place): pa.dictionary(pa.int32(), pa.string()) for place in places.values()}
    try:
        table = csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(
                column_names=list(map(str, range(width))),
                use_threads=False,  # Row numbers are known only to a single thread.
                encoding="latin-1",
                block_size=2**24,
            ),
            csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, invalid_row_handler=on_ragged_row
            ),
            csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
        ).unify_dictionaries()
    except pa.ArrowInvalid as error:
        raise ragged[0] if ragged else FileError(path, None, str(error)[:200]) from None
    columns = {}
    for name, place in places.items():
        cells = table[str(place)].combine_chunks()
        columns[name] = Column(cells.dictionary.to_pylist(), cells.indices.to_numpy())
    return RawTable(path, separator, columns, header_line, skipped)
