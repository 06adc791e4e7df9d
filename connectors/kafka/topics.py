"""Creates the topics."""

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic
from tenacity import retry, stop_after_delay, wait_fixed

from connectors.kafka.config import client_config
from schemas import topics
from schemas.errors import UnavailableError
from schemas.events import MAX_DEAD_LETTER_RAW_BYTES
from schemas.settings import Settings

MAX_DLQ_MESSAGE_BYTES = 2 * MAX_DEAD_LETTER_RAW_BYTES
_TIMEOUT_SECONDS = 5


def _new_topic(name: str) -> NewTopic:
    config = {"message.timestamp.type": "LogAppendTime"}
    if name == topics.DLQ:
        config["max.message.bytes"] = str(MAX_DLQ_MESSAGE_BYTES)
    return NewTopic(name, topics.PARTITIONS[name], config=config)


@retry(stop=stop_after_delay(_TIMEOUT_SECONDS), wait=wait_fixed(0.1), reraise=True)
def _await_leaders(admin: AdminClient, counts: dict[str, int]) -> None:
    """A new topic is listed a moment before it can be used."""
    ends = {
        TopicPartition(name, partition): OffsetSpec.latest()
        for name, count in counts.items()
        for partition in range(count)
    }
    for answer in admin.list_offsets(ends, request_timeout=_TIMEOUT_SECONDS).values():
        answer.result()


def ensure_topics(settings: Settings) -> dict[str, int]:
    """Create those that are missing, and return each topic's actual number of partitions.

    Raises `UnavailableError` until every partition has a leader that answers.
    """
    admin = AdminClient(client_config(settings))
    try:
        known = admin.list_topics(timeout=_TIMEOUT_SECONDS).topics
        counts = {name: len(known[name].partitions) for name in topics.PARTITIONS if name in known}
        missing = [_new_topic(name) for name in topics.PARTITIONS if not counts.get(name)]
        created = admin.create_topics(missing, request_timeout=30) if missing else {}
        for name, outcome in created.items():
            error = outcome.exception()
            if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise error
            counts[name] = topics.PARTITIONS[name]
        _await_leaders(admin, counts)
    except KafkaException as error:
        raise UnavailableError(
            f"Kafka at {settings.kafka_servers}: {error.args[0].str()}"
        ) from None
    return counts
