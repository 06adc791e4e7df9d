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
_NUMBERS = {16: "?", _BIGINT: ">i8", 21: ">i2", 23: ">i4", 700: ">f4", 701: ">f8"}
_ROW, _ROW_DESCRIPTION, _ERROR, _READY = b"DTEZ"
_HEADER = struct.Struct("!Bi")
# Large enough to spread NumPy's cost per call, small enough to stay in the processor's cache.
_CHUNK_BYTES = 2**20
# A null has no bytes of its own, so reading one as a number looks past the last row.
_PADDING = bytes(8)

Columns = list[tuple[str, int]]


class QueryError(Exception):
    """The server refused a query. The connection can still be used."""


def arrow_type(oid: int) -> pa.DataType:
    number = _NUMBERS.get(oid)
    return pa.from_numpy_dtype(np.dtype(number).newbyteorder("=")) if number else pa.string()


def fetch(connection: socket.socket, query: Sql) -> pa.Table:
    """Run `query` on an idle, logged-in connection, and leave it idle."""
    connection.sendall(_request(query))
    columns: Columns = []
    batches, problem = [], None
    pending, at, rows = bytearray(), 0, []
    while True:
        received = connection.recv(_CHUNK_BYTES)
        if not received:
            raise ConnectionError("the server closed the connection")
        pending += received
        size, ready = len(pending), False
        while at + _HEADER.size <= size:
            kind, length = _HEADER.unpack_from(pending, at)
            end = at + 1 + length
            if end > size:
                break
            if kind == _ROW:
                rows.append(at)
            elif kind == _ROW_DESCRIPTION:
                columns = _described(bytes(pending[at + _HEADER.size : end]))
            elif kind == _ERROR:
                problem = _error_message(bytes(pending[at + _HEADER.size : end]))
            elif kind == _READY:
                ready = True
            at = end
        if ready or at >= _CHUNK_BYTES:
            batches.append(_decode(pending + _PADDING, rows, columns))
            pending, at, rows = pending[at:], 0, []
        if ready:
            if problem is not None:
                raise QueryError(problem)
            return pa.Table.from_batches(batches)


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


def _at_every_byte(data: bytearray, dtype: str) -> NDArray[Any]:
    """Element i is the number that starts at byte i."""
    return np.ndarray(len(data) - len(_PADDING) + 1, dtype, data, strides=(1,))


def _decode(data: bytearray, rows: list[int], columns: Columns) -> pa.RecordBatch:
    """A row is a header and a count, then for each cell a length (-1 for null) and its bytes."""
    lengths_at = _at_every_byte(data, ">i4")
    ends = np.array(rows, dtype=np.int64) + _HEADER.size + 2
    arrays = []
    for _, oid in columns:
        lengths = lengths_at[ends].astype(np.int64)
        nulls = lengths < 0
        starts = ends + 4
        ends = starts + lengths + nulls
        if oid in _NUMBERS:
            numbers = _at_every_byte(data, _NUMBERS[oid])[starts]
            native = numbers.astype(numbers.dtype.newbyteorder("="))
            arrays.append(pa.array(native, mask=nulls if nulls.any() else None))
        else:
            arrays.append(_texts(data, starts, ends, nulls))
    return pa.record_batch(arrays, [name for name, _ in columns])


def _texts(
    data: bytearray, starts: NDArray[np.int64], ends: NDArray[np.int64], nulls: NDArray[np.bool_]
) -> pa.Array:
    """View the data as cells alternating with the bytes between them, and take the cells."""
    if not len(starts):
        return pa.array([], pa.string())
    edges = np.empty(2 * len(starts), np.int32)
    edges[::2], edges[1::2] = starts, ends
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    alternating = pa.Array.from_buffers(pa.string(), len(edges) - 1, buffers)
    return alternating.take(pa.array(np.arange(0, len(edges), 2), mask=nulls))
