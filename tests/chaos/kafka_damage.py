"""The two ways in which Kafka loses what it has acknowledged."""

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from connectors.kafka.config import client_config
from connectors.kafka.topics import ensure_topics

_SECONDS = 60


def expire(settings, topic, first_kept):
    """Move each partition's start to the offset given for it, as retention does."""
    admin = AdminClient(client_config(settings))
    places = [TopicPartition(topic, *place) for place in first_kept.items()]
    for deletion in admin.delete_records(places).values():
        deletion.result(_SECONDS)


def recreate(settings, topic):
    admin = AdminClient(client_config(settings))

    admin.delete_topics([topic])[topic].result(_SECONDS)
    ensure_topics(settings)
