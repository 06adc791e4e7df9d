"""Has large frames previewed in a second process, so that a busy gateway uses a second core."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE
from collections import deque
from contextlib import suppress

from msgspec import msgpack

from connectors.health import Health
from schemas.feeds import MAX_BODY_BYTES
from twtick.gateway import preview
from twtick.gateway.preview import LENGTH, Preview

_SMALLEST_BYTES = 16_384  # A smaller frame is read sooner than it is sent there and back.
_MAX_WAITING = 64
_RESTART_SECONDS = 5

_decode = msgpack.Decoder(Preview | None).decode


class Previewer:
    """Only ever a short cut: given None, the gateway reads the frame itself, to the same end."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self._frames: asyncio.StreamWriter | None = None
        self._waiting: deque[asyncio.Future[Preview | None]] = deque()

    def submit(self, body: bytes) -> asyncio.Future[Preview | None] | None:
        if not self._frames or self._frames.is_closing() or len(self._waiting) >= _MAX_WAITING:
            return None
        if not _SMALLEST_BYTES <= len(body) <= MAX_BODY_BYTES:
            return None
        self._frames.writelines([LENGTH.pack(len(body)), body])
        self._waiting.append(asyncio.get_running_loop().create_future())
        return self._waiting[-1]

    async def run_for_ever(self) -> None:
        while True:
            try:
                await self._run_process()
            except EOFError:
                self._health.alert("previewer", "The previewer ended, and will be started again")
            except OSError as error:
                self._health.alert("previewer", f"The previewer cannot run: {error}")
            await asyncio.sleep(_RESTART_SECONDS)

    async def _run_process(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", preview.__name__),
            # The gateway's own modules, whatever the working folder holds.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=PIPE,
            stdout=PIPE,
            start_new_session=True,  # Ctrl-C is for the gateway.
        )
        try:
            self._frames = process.stdin
            while answers := process.stdout:
                (length,) = LENGTH.unpack(await answers.readexactly(LENGTH.size))
                self._answer_oldest(_decode(await answers.readexactly(length)))
        finally:
            self._frames = None
            while self._waiting:
                self._answer_oldest(None)
            with suppress(ProcessLookupError):
                process.kill()

    def _answer_oldest(self, answer: Preview | None) -> None:
        if not (future := self._waiting.popleft()).done():
            future.set_result(answer)
