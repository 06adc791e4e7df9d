"""Owns the order that makes an ack safe: Kafka, then the ledger, then the reply."""

import asyncio
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

from connectors.kafka.publisher import Publisher
from connectors.service import Service
from schemas import topics
from schemas.errors import UnavailableError
from schemas.events import encode
from schemas.feed_log import FeedBeat, FeedPresence
from twtick.gateway import metrics
from twtick.gateway.ledger import Ledger
from twtick.gateway.sealed import SealedRun

# Bounds memory through an outage of Kafka.
MAX_PENDING = 50_000
_PRUNE_SECONDS = 10

Note = FeedBeat | FeedPresence
log = logging.getLogger("twtick")


class _Entry(NamedTuple):
    notes: list[Note]
    runs: list[SealedRun]
    size: int
    written: asyncio.Future[None]


class Journal:
    """A thread writes whatever has queued up as one group. Call `append` from the event loop."""

    def __init__(
        self,
        service: Service,
        ledger: Ledger,
        keep_ns: int,
        on_written: Callable[[list[SealedRun]], None],
    ) -> None:
        self._health, self._ledger, self._keep_ns = service.health, ledger, keep_ns
        self._on_written = on_written
        self._partition_count = service.partition_count(topics.FEEDS)
        self._publisher = Publisher(
            service.settings, on_stall=lambda problem: self._health.failed("kafka", problem)
        )
        self._queue: SimpleQueue[_Entry] = SimpleQueue()
        self._pending = 0
        self._prune_at = 0.0
        metrics.PENDING.set_function(lambda: self._pending)
        threading.Thread(target=self._write_for_ever, name="journal", daemon=True).start()

    def check_room(self) -> None:
        if self._pending >= MAX_PENDING:
            raise UnavailableError("Kafka is not keeping up")

    def append(self, notes: list[Note], runs: list[SealedRun]) -> asyncio.Future[None]:
        """The future is done once these records, and all that came before them, are safe."""
        size = 1 + len(notes) + sum(run.count for run in runs)
        entry = _Entry(notes, runs, size, asyncio.get_running_loop().create_future())
        self._pending += size
        self._queue.put(entry)
        return entry.written

    def _write_for_ever(self) -> None:
        try:
            while True:
                group = [self._queue.get()]
                group += [self._queue.get() for _ in range(self._queue.qsize())]
                self._write(group)
                loop = group[0].written.get_loop()
                if not loop.is_closed():
                    loop.call_soon_threadsafe(self._finish, group)
        except Exception:
            # The core is now ahead of the log, and only a restart can bring them together.
            log.exception("The gateway cannot write its log", extra={"alert": "gateway"})
            logging.shutdown()  # Lets the alert leave first.
            os._exit(1)

    def _write(self, group: list[_Entry]) -> None:
        with metrics.ACK_SECONDS.time():
            self._health.retry("kafka", lambda: self._publish(group))
            self._health.retry("ledger", lambda: self._index(group))

    def _publish(self, group: list[_Entry]) -> None:
        send = self._publisher.send_raw
        for entry in group:
            for note in entry.notes:
                if isinstance(note, FeedBeat):
                    send(topics.FEEDS, encode(note), note.symbol)
                    continue
                for partition in range(self._partition_count):
                    send(topics.FEEDS, encode(note), None, partition)
            for run in entry.runs:
                send(topics.FEEDS, run.message, run.key)
        self._publisher.wait()

    def _index(self, group: list[_Entry]) -> None:
        try:
            if runs := [run for entry in group for run in entry.runs]:
                self._ledger.add_sealed(runs)
            if time.monotonic() >= self._prune_at:
                self._ledger.prune(time.time_ns() - self._keep_ns)
                self._prune_at = time.monotonic() + _PRUNE_SECONDS
        except sqlite3.OperationalError as error:
            raise UnavailableError(str(error)) from None

    def _finish(self, group: list[_Entry]) -> None:
        for entry in group:
            self._pending -= entry.size
            self._on_written(entry.runs)
            if not entry.written.done():
                entry.written.set_result(None)
