"""What surrounds a long-running process: health, metrics, a heartbeat and a way to stop."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from connectors import metrics
from connectors.health import Health
from connectors.kafka.publisher import Publisher
from connectors.kafka.topics import ensure_topics
from connectors.logs import configure_logging
from connectors.monitor import serve_monitor
from schemas import topics
from schemas.errors import UnavailableError
from schemas.ops import Heartbeat
from schemas.settings import Settings

HEARTBEAT_SECONDS = 10


class Service:
    """Making one does no I/O, so a dataflow can be built at import.

    `detail` is sent with each heartbeat. Sources end when `stopping` is set.
    """

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings = name, settings
        self.health = Health()
        self.stopping = threading.Event()
        self.detail: dict[str, str | int | float | None] = {}
        self.on_start: list[Callable[[], None]] = []
        self._partition_counts: dict[str, int] = {}
        self._starting = threading.Lock()

    def start(self) -> None:
        """Open the monitor, then wait until Kafka has every topic. Later calls do nothing."""
        with self._starting:
            if self._partition_counts:
                return
            settings = self.settings
            configure_logging(settings)
            for announce in self.on_start:
                announce()
            metrics.DEGRADED.set_function(lambda: self.health.status == "degraded")
            self.detail["url"] = serve_monitor(
                self.health, settings.metrics_host, settings.metrics_port
            )
            self._partition_counts = self.health.retry("kafka", lambda: ensure_topics(settings))
            threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def partition_count(self, topic: str) -> int:
        self.start()
        return self._partition_counts[topic]

    def _beat(self) -> None:
        publisher = Publisher(self.settings)
        instance = f"{socket.gethostname()}:{os.getpid()}"
        while not self.stopping.is_set():
            beat = Heartbeat(
                time.time_ns(), self.name, instance, self.health.status, self.detail.copy()
            )
            with suppress(UnavailableError):  # The work itself reports a broker's outage.
                publisher.send(topics.OPS, [beat])
                publisher.wait()
            self.stopping.wait(HEARTBEAT_SECONDS)
