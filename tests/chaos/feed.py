"""Publishes a workload in the background, and notes what Kafka acknowledged."""

import threading
import time
from collections import deque
from functools import partial

from confluent_kafka import Producer

from connectors.kafka.config import client_config
from connectors.kafka.publisher import PRODUCER_CONFIG
from schemas import topics
from tests.chaos.workload import PARTITIONS, marks

_BURST_SECONDS = 0.05


class Feed:
    """`log` is every message sent; `offsets[partition]` maps those in Kafka to places in it."""

    def __init__(self, settings, messages):
        self.log, self.errors = [], []
        self._settings = settings
        self._unsent, self._bursts = deque(messages), deque()
        self._mark_ns = messages[0].ts_ns
        self._released = self._acknowledged = 0
        self._closing = threading.Event()
        self.reconnect()
        self._thread = threading.Thread(target=self._send_bursts, daemon=True)
        self._thread.start()

    def reconnect(self):
        """Start over on a new topic. Call it only when `drained`."""
        self.offsets = {partition: {} for partition in PARTITIONS}
        self._producer = Producer(
            client_config(self._settings) | PRODUCER_CONFIG | {"message.timeout.ms": 0}
        )

    def release(self, count, seconds=0):
        """Send the workload's next `count` messages, spread over `seconds`."""
        messages = [self._unsent.popleft() for _ in range(min(count, len(self._unsent)))]
        self._mark_ns = max([self._mark_ns, *(each.ts_ns for each in messages if not each.tick)])
        size = 1 + int(len(messages) / max(1, seconds / _BURST_SECONDS))
        for start in range(0, len(messages), size):
            self.insert(messages[start : start + size])

    def insert(self, messages):
        self._released += len(messages)
        self._bursts.append(messages)

    def nudge(self):
        """Put something new in every partition, by repeating the latest mark."""
        self.insert(marks(self._mark_ns))

    @property
    def next_tick(self):
        return next(message for message in self._unsent if message.tick)

    @property
    def drained(self):
        assert not self.errors, f"Kafka refused the feed: {self.errors[0]}"
        return self._acknowledged == self._released

    @property
    def ends(self):
        return {number: max(held, default=-1) + 1 for number, held in self.offsets.items()}

    def close(self):
        self._closing.set()
        self._thread.join()

    def _send_bursts(self):
        while not self._closing.is_set():
            for message in self._bursts.popleft() if self._bursts else ():
                self._send(message)
            self._producer.poll(0)
            time.sleep(_BURST_SECONDS)

    def _send(self, message):
        noted = partial(self._on_delivery, len(self.log))
        self.log.append(message)
        self._producer.produce(topics.TICKS, message.value, None, message.partition, noted)

    def _on_delivery(self, place, error, message):
        if error:
            self.errors.append(error)
        self.offsets[message.partition()][message.offset()] = place
        self._acknowledged += 1
