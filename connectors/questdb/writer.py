"""Rows into QuestDB over its line protocol."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple
from urllib.parse import unquote

from questdb import QuestDBError, Sender, TimestampNanos

from schemas.errors import UnavailableError
from schemas.settings import Settings
from schemas.tables import RowT, Table

if TYPE_CHECKING:
    from questdb._client import Buffer

# The client's error codes do not tell a bad row from an outage; the server's words do.
_ROWS_AT_FAULT = re.compile(r"code: (invalid|request too large)")
_SCHEMA_AT_FAULT = re.compile(r"does not exist|creating new \w+ is disabled|table is dropped")
_MAX_ROWS_A_REQUEST = 100_000


class Refusal(NamedTuple, Generic[RowT]):
    row: RowT
    reason: str


class Writer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sender: Sender | None = None
        self._buffers: dict[str, Buffer] = {}

    def write(self, table: Table[RowT], rows: Sequence[RowT]) -> list[Refusal[RowT]]:
        """Return once the server has acknowledged every row but those that it refuses.

        After `UnavailableError`, write the same rows again: the tables deduplicate.
        """
        refusals: list[Refusal[RowT]] = []
        for start in range(0, len(rows), _MAX_ROWS_A_REQUEST):
            refusals += self._write_or_split(table, rows[start : start + _MAX_ROWS_A_REQUEST])
        return refusals

    def close(self) -> None:
        if self._sender is not None:
            self._sender.close(flush=False)
        self._sender = None
        self._buffers.clear()

    def _write_or_split(self, table: Table[RowT], rows: Sequence[RowT]) -> list[Refusal[RowT]]:
        """One bad row fails its whole request, so halve the request until the row stands alone."""
        reason = self._send(table, rows)
        if reason is None:
            return []
        if len(rows) == 1:
            return [Refusal(rows[0], reason)]
        half = len(rows) // 2
        return self._write_or_split(table, rows[:half]) + self._write_or_split(table, rows[half:])

    def _send(self, table: Table[RowT], rows: Sequence[RowT]) -> str | None:
        try:
            sender = self._sender or self._connect()
            buffer = self._buffers.get(table.name)
            if buffer is None:
                buffer = self._buffers[table.name] = sender.new_buffer()
            buffer.clear()
            name, add_row = table.name, buffer.row
            for columns in map(table.columns, rows):
                add_row(name, at=TimestampNanos(columns.pop("ts_ns")), columns=columns)
            sender.flush(buffer, transactional=True)
        except OverflowError as error:
            return str(error)
        except QuestDBError as error:
            reason = " ".join(str(error).split())
            if _ROWS_AT_FAULT.search(reason) and not _SCHEMA_AT_FAULT.search(reason):
                return reason
            self.close()
            raise UnavailableError(f"QuestDB: {reason}") from None
        return None

    def _connect(self) -> Sender:
        url = self._settings.questdb_http
        sender = Sender(
            url.scheme,  # type: ignore[arg-type]  # The stub omits the documented string form.
            url.host or "",
            url.port or 0,
            username=url.username and unquote(url.username),
            password=url.password and unquote(url.password),
            auto_flush=False,
            retry_timeout=0,
            request_timeout=30_000,
        )
        sender.establish()
        self._sender = sender
        return sender
