"""A query's rows from PostgreSQL's wire protocol straight into Arrow columns.

QuestDB takes bind parameters only on this protocol, and has no `COPY TO STDOUT`. A driver makes a
Python object of every cell, which costs several times the query. So libpq logs in, and then the
query goes over its socket here, where NumPy decodes a column at a time.
"""

import socket
import struct
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from connectors.questdb.sql import Sql

_BIGINT, _VARCHAR = 20, 1043
_NUMBERS = {
    oid: np.dtype(code)
    for oid, code in {16: "?", _BIGINT: "i8", 21: "i2", 23: "i4", 700: "f4", 701: "f8"}.items()
}
_LENGTH = np.dtype("i4")
_ROW, _ROW_DESCRIPTION, _ERROR, _READY = b"DTEZ"
_HEADER = struct.Struct("!Bi")
_READY_HEADER = _HEADER.pack(_READY, 5)
# Large enough to spread NumPy's cost per call, small enough to stay in the processor's cache.
_CHUNK_BYTES = 2**20
# A null has no bytes of its own, so reading one as a number looks past the last row.
_PADDING_BYTES = 8
_STREAK_ROWS = 16

Columns = list[tuple[str, int]]
Places = NDArray[np.int64]


class QueryError(Exception):
    """The server refused a query. The connection can still be used."""


def arrow_type(oid: int) -> pa.DataType:
    return pa.from_numpy_dtype(_NUMBERS[oid]) if oid in _NUMBERS else pa.string()


def fetch(connection: socket.socket, query: Sql) -> pa.Table:
    """Run `query` on an idle, logged-in connection, and leave it idle."""
    connection.sendall(_request(query))
    columns: Columns = []
    batches, problem, ready = [], None, False
    data, size = bytearray(_CHUNK_BYTES + _PADDING_BYTES), 0
    while not ready:
        size = _receive(connection, data, size)
        rows, others, used = _split(data, size)
        for kind, body in others:
            if kind == _ROW_DESCRIPTION:
                columns = _described(body)
            elif kind == _ERROR:
                problem = _error_message(body)
            ready = kind == _READY
        if len(rows) or ready:
            batches.append(_decode_alike(data, rows, columns) or _decode(data, rows, columns))
        # Keep the unfinished message, and make room for it however long it is.
        rest, size = data[used:size], size - used
        if 2 * size > len(data):
            data = bytearray(2 * len(data))
        data[:size] = rest
    if problem is not None:
        raise QueryError(problem)
    return pa.Table.from_batches(batches)


def _receive(connection: socket.socket, data: bytearray, size: int) -> int:
    """Fill `data` from `size` on, or until what may be the end of the reply."""
    room = memoryview(data)[:-_PADDING_BYTES]
    while size < len(room):
        if not (count := connection.recv_into(room[size:])):
            raise ConnectionError("the server closed the connection")
        size += count
        if data.endswith(_READY_HEADER, 0, size - 1):
            break
    return size


def _split(data: bytearray, size: int) -> tuple[Places, list[tuple[int, bytes]], int]:
    """Where each whole row starts, the other messages, and where the unfinished one starts."""
    rows: list[Places] = []
    singles: list[int] = []
    others, at, previous_length, streak = [], 0, 0, 0
    while at + _HEADER.size <= size:
        kind, length = _HEADER.unpack_from(data, at)
        step = 1 + length
        if at + step > size:
            break
        streak, previous_length = (streak + 1) * (length == previous_length), length
        if kind != _ROW:
            others.append((kind, bytes(data[at + _HEADER.size : at + step])))
        elif streak < _STREAK_ROWS:
            singles.append(at)
        else:
            # Rows of one length come in long runs, whose end NumPy can find.
            headers = np.ndarray((size - at) // step, "S5", data, at, (step,))
            alike = headers == headers[0]
            step_rows = len(alike) if alike.all() else int(alike.argmin())
            rows += [np.array(singles, np.int64), np.arange(at, at + step_rows * step, step)]
            singles, step = [], step_rows * step
        at += step
    return np.concatenate([*rows, np.array(singles, np.int64)]), others, at


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack("!i", len(body) + 4) + body


def _request(query: Sql) -> bytes:
    """Parse, Bind, Describe, Execute and Sync. Values go as text, and rows come back binary."""
    count = len(query.values)
    types = [_VARCHAR if isinstance(value, str) else _BIGINT for value in query.values]
    texts = (str(value).encode() for value in query.values)
    values = b"".join(struct.pack("!i", len(text)) + text for text in texts)
    return b"".join(
        (
            _message(
                b"P",
                b"\0%b\0%b"
                % (query.numbered().encode(), struct.pack(f"!h{count}i", count, *types)),
            ),
            _message(b"B", struct.pack("!2xhh", 0, count) + values + struct.pack("!hh", 1, 1)),
            _message(b"D", b"P\0"),
            _message(b"E", bytes(5)),
            _message(b"S"),
        )
    )


def _described(body: bytes) -> Columns:
    """After a count, each column has a name and 18 bytes, which hold its type at 6."""
    columns, rest = [], body[2:]
    while rest:
        name, _, rest = rest.partition(b"\0")
        columns.append((name.decode(), int.from_bytes(rest[6:10])))
        rest = rest[18:]
    return columns


def _error_message(body: bytes) -> str:
    fields = {field[:1]: field[1:] for field in body.split(b"\0")}
    return fields[b"M"].decode(errors="replace")


def _numbers(data: bytearray, dtype: np.dtype[Any], places: Places) -> NDArray[Any]:
    """The big-endian numbers that start at these bytes."""
    at_every_byte = np.ndarray(len(data) - _PADDING_BYTES + 1, dtype, data, strides=(1,))
    return at_every_byte[places].byteswap(inplace=True)


def _decode(data: bytearray, rows: Places, columns: Columns) -> pa.RecordBatch:
    """A row is a header and a count, then for each cell a length (-1 for null) and its bytes."""
    ends = rows + _HEADER.size + 2
    arrays = []
    for _, oid in columns:
        lengths = _numbers(data, _LENGTH, ends)
        nulls = lengths < 0
        starts = ends + _LENGTH.itemsize
        ends = starts + np.maximum(lengths, 0)
        mask = nulls if nulls.any() else None
        if oid in _NUMBERS:
            arrays.append(pa.array(_numbers(data, _NUMBERS[oid], starts), mask=mask))
        else:
            arrays.append(_texts(data, starts, ends, mask))
    return pa.record_batch(arrays, [name for name, _ in columns])


def _decode_alike(data: bytearray, rows: Places, columns: Columns) -> pa.RecordBatch | None:
    """Where each column's cells have one length, as is usual, a column is a strided copy."""
    count, steps = len(rows), np.diff(rows)
    if count < _STREAK_ROWS or (steps != steps[0]).any():
        return None

    def cells(dtype: np.dtype[Any] | str, start: int) -> NDArray[Any]:
        return np.ndarray(count, dtype, data, start, (steps[0],)).copy()

    at, arrays = int(rows[0]) + _HEADER.size + 2, []
    for _, oid in columns:
        lengths = cells(_LENGTH, at)
        if (lengths != lengths[0]).any():
            return None
        length, at = int(lengths[0].byteswap()), at + _LENGTH.itemsize
        if length < 0:
            arrays.append(pa.nulls(count, arrow_type(oid)))
        elif oid in _NUMBERS:
            arrays.append(pa.array(cells(_NUMBERS[oid], at).byteswap(inplace=True)))
        else:
            edges = np.arange(count + 1, dtype=np.int32) * length
            buffers = [None, pa.py_buffer(edges), pa.py_buffer(cells(f"V{length or 1}", at))]
            arrays.append(pa.Array.from_buffers(pa.string(), count, buffers))
        at += max(length, 0)
    return pa.record_batch(arrays, [name for name, _ in columns])


def _texts(
    data: bytearray, starts: Places, ends: Places, nulls: NDArray[np.bool_] | None
) -> pa.Array:
    """View the data as cells alternating with the bytes between them, and take the cells."""
    if not len(starts):
        return pa.array([], pa.string())
    edges = np.empty(2 * len(starts), np.int32)
    edges[::2], edges[1::2] = starts, ends
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    alternating = pa.Array.from_buffers(pa.string(), len(edges) - 1, buffers)
    return alternating.take(pa.array(np.arange(0, len(edges), 2), mask=nulls))
