"""The one bar engine: a partition's ticks and marks in, bars and coverage out.

Its output depends on the sequence of events and their append times alone.
"""

from array import array
from collections.abc import Iterable
from itertools import repeat
from typing import Any

from msgspec import Raw, Struct, json

from operators.rules import BarRules
from operators.stream_bars import StreamBars, StreamState
from schemas.batches import Records
from schemas.errors import TwtickError
from schemas.events import ClockMark, Tick

SILENCE_MS = 10 * 60_000
# A silent stream's counters wait this long, so that a recorder's outage does not restart them.
FORGET_MS = 24 * 3_600_000
SNAPSHOT_VERSION = 1


class _Snapshot(Struct):
    version: int
    streams: Raw


def _decode_positions(_: type, positions: Any) -> Any:
    return array("q", positions)


# JSON, because turnover can outgrow MessagePack's 64-bit integers.
_encode = json.Encoder(enc_hook=array.tolist).encode
_decode_streams = json.Decoder(list[StreamState], dec_hook=_decode_positions).decode


class BarEngine:
    def __init__(self, rules: BarRules, snapshot: bytes | None = None) -> None:
        self._rules = rules
        self._streams: dict[tuple[str, str], StreamBars] = {}
        self._check_silence_ms = 0
        if snapshot is not None:
            self._restore(snapshot)

    def feed(
        self,
        events: Iterable[Tick | ClockMark],
        appended_ms: Iterable[int] | None = None,
        out: Records | None = None,
    ) -> Records:
        """Without append times, as for a file, no stream ever falls silent."""
        out = Records() if out is None else out
        streams = self._streams
        for event, at_ms in zip(events, appended_ms or repeat(0), strict=False):
            if at_ms >= self._check_silence_ms:
                self._check_silence(at_ms, out)
            key = event.source, event.stream
            stream = streams.get(key)
            if stream is None:
                state = StreamState(*key, began_ns=event.ts_ns, watched_since_ns=event.ts_ns)
                stream = streams[key] = StreamBars(self._rules, state)
            elif stream.silent:
                stream.resume(event.ts_ns)
            stream.heard_ms = at_ms
            if isinstance(event, Tick):
                stream.on_tick(event, out)
            else:
                stream.on_mark(event, out)
                if event.end:
                    del streams[key]
        for stream in streams.values():
            out.coverage += stream.coverage.take_changes()
        return out

    def snapshot(self) -> bytes:
        streams = _encode([stream.state() for stream in self._streams.values()])
        return _encode(_Snapshot(SNAPSHOT_VERSION, Raw(streams)))

    def _restore(self, snapshot: bytes) -> None:
        saved = json.decode(snapshot, type=_Snapshot)
        if saved.version != SNAPSHOT_VERSION:
            raise TwtickError(
                f"The recovery snapshot has format {saved.version} and this release reads format "
                f"{SNAPSHOT_VERSION}. Upgrade twtick, or remove the recovery folder to read Kafka "
                "again from the start."
            )
        for state in _decode_streams(saved.streams):
            self._streams[state.source, state.name] = StreamBars(self._rules, state)

    def _check_silence(self, now_ms: int, out: Records) -> None:
        self._check_silence_ms = now_ms + SILENCE_MS
        for key, stream in list(self._streams.items()):
            if not stream.silent and now_ms >= stream.heard_ms + SILENCE_MS:
                stream.fall_silent(out)
            due_ms = stream.heard_ms + (FORGET_MS if stream.silent else SILENCE_MS)
            if now_ms >= due_ms:
                out.coverage += stream.coverage.take_changes()
                del self._streams[key]
            else:
                self._check_silence_ms = min(self._check_silence_ms, due_ms)
