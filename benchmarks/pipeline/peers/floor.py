"""Only consumes the messages, with the consumer settings that twtick uses."""

import os
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition


def main(message_count: int) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"],
            "group.id": "floor",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "fetch.queue.backoff.ms": 10,
            "queued.min.messages": 5000,
            "max.partition.fetch.bytes": 131_072,
        }
    )
    consumer.assign(
        [TopicPartition("market.ticks.v1", part, OFFSET_BEGINNING) for part in range(4)]
    )
    while message_count > 0:
        message_count -= len([message.value() for message in consumer.consume(5000, 0.1)])


if __name__ == "__main__":
    main(int(sys.argv[1]))
