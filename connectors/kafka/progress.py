"""How far a recorder has got. It is kept in its heartbeats, so the next start needs no disk."""

from collections.abc import Iterator

from confluent_kafka import Consumer, TopicPartition
from msgspec import json

from connectors.kafka.config import client_config
from connectors.kafka.topics import kafka_errors
from connectors.service import Service
from schemas import topics
from schemas.errors import UnavailableError
from schemas.ops import Heartbeat

_FIRST_CHUNK, _LARGEST_CHUNK = 200, 50_000
_TIMEOUT_SECONDS = 10
_decode = json.Decoder(Heartbeat).decode


def _newest_first(consumer: Consumer) -> Iterator[bytes]:
    partition = TopicPartition(topics.OPS, 0)
    first, end = consumer.get_watermark_offsets(partition, _TIMEOUT_SECONDS) or (0, 0)
    size = _FIRST_CHUNK
    while end > first:
        start = max(first, end - size)
        consumer.assign([TopicPartition(topics.OPS, 0, start)])
        chunk = consumer.consume(end - start, _TIMEOUT_SECONDS)
        if len(chunk) < end - start or any(message.error() for message in chunk):
            raise UnavailableError(f"{topics.OPS} could not be read")
        yield from (message.value() or b"" for message in reversed(chunk))
        end, size = start, min(4 * size, _LARGEST_CHUNK)


class Progress:
    def __init__(self, service: Service, symbols: tuple[str, ...], started_ns: int) -> None:
        self._service, self._symbols, self._started_ns = service, symbols, started_ns
        service.detail.update(symbols=",".join(symbols), started_ns=started_ns)

    def reached(self, ts_ns: int) -> None:
        """Kafka has every tick up to `ts_ns`, or a gap window in its place."""
        self._service.detail["recorded_until_ns"] = ts_ns

    def recorded_before(self) -> dict[str, int]:
        """Up to when earlier recorders accounted for each symbol. One that is new is left out."""
        return self._service.health.retry("kafka", self._read)

    def _read(self) -> dict[str, int]:
        reached: dict[str, int] = {}
        started: dict[str, int] = {}
        for beat in self._earlier_heartbeats():
            until_ns, start_ns = beat.detail.get("recorded_until_ns"), beat.detail.get("started_ns")
            for symbol in set(str(beat.detail.get("symbols")).split(",")) & set(self._symbols):
                if isinstance(until_ns, int):
                    reached.setdefault(symbol, until_ns)
                elif isinstance(start_ns, int):  # A run that may never have recorded anything.
                    started[symbol] = start_ns
            if len(reached) == len(self._symbols):
                break
        return started | reached

    def _earlier_heartbeats(self) -> Iterator[Heartbeat]:
        settings = self._service.settings
        config = {"group.id": "twtick.ingest", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        with kafka_errors(settings), Consumer(client_config(settings) | config) as consumer:
            for value in _newest_first(consumer):
                if b'"started_ns"' not in value:
                    continue
                try:
                    beat = _decode(value)
                except (ValueError, RecursionError):  # The bars flow sends it to the DLQ.
                    continue
                ours = beat.detail.get("started_ns") == self._started_ns
                if beat.source == self._service.name and not ours:
                    yield beat
