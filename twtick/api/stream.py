"""The WebSocket end of a stream."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import anyio
from anyio import to_thread
from fastapi import WebSocket, WebSocketDisconnect, status
from msgspec import json
from pydantic import ValidationError

from schemas.errors import InputError, TwtickError, UnavailableError
from schemas.settings.api import ApiSettings
from twtick.api.guard import SUBPROTOCOL
from twtick.api.parameters import StreamQuery
from twtick.api.problems import explained, status_of
from twtick.api.record import Record
from twtick.api.subscription import Subscription, TooSlowError

_FAREWELL_SECONDS = 1
_MAX_REASON_BYTES = 120


class Streams:
    def __init__(self, record: Record, settings: ApiSettings) -> None:
        self.count = 0
        self._record, self._limit = record, settings.api_max_streams
        self._patience = settings.api_stream_patience_seconds
        # Threads of their own, so that streams never starve queries.
        self._threads = anyio.CapacityLimiter(self._limit)

    async def serve(self, socket: WebSocket) -> None:
        offered = socket.scope.get("subprotocols", ())
        await socket.accept(SUBPROTOCOL if SUBPROTOCOL in offered else None)
        self.count += 1
        try:
            async with anyio.create_task_group() as tasks:

                async def send_until_done() -> None:
                    await self._send(socket)
                    tasks.cancel_scope.cancel()

                tasks.start_soon(send_until_done)
                while (await socket.receive())["type"] != "websocket.disconnect":
                    pass
                tasks.cancel_scope.cancel()
        finally:
            self.count -= 1

    async def _send(self, socket: WebSocket) -> None:
        # Starlette raises RuntimeError for a send that follows the other side's close.
        with suppress(WebSocketDisconnect, RuntimeError):
            try:
                if self.count > self._limit:
                    raise UnavailableError(
                        f"All {self._limit} streams are in use (API_MAX_STREAMS)"
                    )
                subscription = Subscription(self._record, _query(socket), self._patience)
                await self._relay(subscription.batches(), socket)
            except TwtickError as error:
                with anyio.move_on_after(_FAREWELL_SECONDS):
                    await _refuse(socket, error)

    async def _relay(self, batches: Any, socket: WebSocket) -> None:
        try:
            while True:
                for text in await to_thread.run_sync(_take, batches, limiter=self._threads):
                    with anyio.move_on_after(self._patience) as waited:
                        await socket.send_text(text)
                    if waited.cancelled_caught:
                        raise TooSlowError(self._patience)
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(batches.close, limiter=self._threads)


def _take(batches: Iterator[list[str]]) -> list[str]:
    return next(batches)


def _query(socket: WebSocket) -> StreamQuery:
    """Symbols may be repeated or separated by commas."""
    given: dict[str, Any] = dict(socket.query_params)
    if names := socket.query_params.getlist("symbol"):
        given["symbol"] = [name.strip() for name in ",".join(names).split(",")]
    try:
        return StreamQuery(**given)
    except ValidationError as error:
        raise InputError(explained(error.errors(), StreamQuery.model_fields)) from None


async def _refuse(socket: WebSocket, error: TwtickError) -> None:
    problem = {"type": "error", "status": status_of(error), "detail": str(error)}
    await socket.send_text(json.encode(problem).decode())
    hopeless = isinstance(error, InputError)
    code = status.WS_1008_POLICY_VIOLATION if hopeless else status.WS_1013_TRY_AGAIN_LATER
    await socket.close(code, str(error).encode()[:_MAX_REASON_BYTES].decode(errors="ignore"))
