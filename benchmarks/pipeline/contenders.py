"""How each contender is installed and started. Peers live in the user's cache folder."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from jgo.env import EnvironmentBuilder
from jgo.maven import MavenContext
from platformdirs import user_cache_path

from tests.support.processes import TWTICK

OURS = "twtick"
BYTEWAX, QUIX, KAFKA_STREAMS = "Idiomatic Bytewax", "Quix Streams", "Kafka Streams"
FLOOR = "Consuming alone"

_PEERS = "benchmarks.pipeline.peers"
_CACHE = user_cache_path("twtick") / "peers"
_QUIX = "quixstreams==3.28.0"
_KAFKA_STREAMS = (
    "org.apache.kafka:kafka-streams:4.3.2+org.questdb:questdb-client:1.0.1"
    "+org.slf4j:slf4j-nop:1.7.36"
)


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


@cache
def _quix_python() -> Path:
    uv, python = (sys.executable, "-m", "uv", "--quiet"), _CACHE / "quix" / "bin" / "python"
    _run(*uv, "venv", "--allow-existing", "--python", sys.executable, python.parents[1])
    _run(*uv, "pip", "install", "--python", python, _QUIX, f"questdb=={version('questdb')}")
    return python


@cache
def _kafka_streams_classpath() -> str:
    builder = EnvironmentBuilder(
        context=MavenContext(repo_cache=_CACHE / "maven"), cache_dir=_CACHE / "jgo"
    )
    jars = builder.from_endpoint(_KAFKA_STREAMS).all_jars
    classpath = ":".join(map(str, [_CACHE / "classes", *jars]))
    source = Path(__file__).parent / "peers" / "KafkaStreamsBars.java"
    _run("javac", "-proc:none", "-cp", classpath, "-d", _CACHE / "classes", source)
    return classpath


# Each takes an empty folder for its state, and the number of messages in the topic.
COMMANDS: dict[str, Callable[[Path, int], tuple[object, ...]]] = {
    OURS: lambda *_: (*TWTICK, "run", "bars"),
    BYTEWAX: lambda *_: (sys.executable, "-m", "bytewax.run", f"{_PEERS}.idiomatic_bytewax"),
    QUIX: lambda state, _: (_quix_python(), "-m", f"{_PEERS}.quix", state),
    KAFKA_STREAMS: lambda state, _: (
        *("java", "-Xmx1g", "-XX:+UseParallelGC"),
        *("-cp", _kafka_streams_classpath(), "KafkaStreamsBars", state),
    ),
    FLOOR: lambda _, messages: (sys.executable, "-m", f"{_PEERS}.floor", messages),
}
