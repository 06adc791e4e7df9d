"""The Bytewax key of each Kafka partition. Recovery state is filed under it, so it never changes.

Bytewax has partition `p` read by worker `p % workers`, but hashes a key to find the worker for its
state. Each suffix is the least that makes the hash equal `p` modulo 840, so with up to eight
workers a batch stays where it was read. Plain "0" to "3" all hash to the second of two workers.
"""

_SUFFIXES = (1410, 825, 2834, 1177, 1331, 950, 189, 340, 1522, 711)


def key_of(partition: int) -> str:
    return f"{partition}-{_SUFFIXES[partition]}" if partition < len(_SUFFIXES) else str(partition)
