"""The connection settings that every Kafka client shares."""

import logging
from typing import Any

from pydantic import SecretStr

from schemas.settings import Settings

_PASSED_THROUGH = ("kafka_security_", "kafka_sasl_", "kafka_ssl_")

# librdkafka logs each failed reconnection; `Health` reports an outage once a minute instead.
_library_log = logging.getLogger("twtick.librdkafka")
_library_log.setLevel(logging.CRITICAL)


def client_config(settings: Settings) -> dict[str, Any]:
    """KAFKA_SASL_USERNAME becomes librdkafka's `sasl.username`, and so on."""
    security = {
        name.removeprefix("kafka_").replace("_", "."): (
            value.get_secret_value() if isinstance(value, SecretStr) else value
        )
        for name, value in settings
        if name.startswith(_PASSED_THROUGH) and value is not None
    }
    return {
        "bootstrap.servers": settings.kafka_servers,
        "client.id": "twtick",
        "enable.metrics.push": False,
        "reconnect.backoff.max.ms": 2000,
        "logger": _library_log,
        **security,
    }
