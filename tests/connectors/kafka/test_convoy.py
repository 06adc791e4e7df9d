import random

from connectors.kafka.convoy import STALLED_SECONDS, Convoy


def test_only_the_partition_that_is_ahead_waits():
    convoy = Convoy()
    convoy.moved(0, 100, now=0, behind=True)
    convoy.moved(1, 200, now=0, behind=True)
    assert [convoy.must_wait(part, now=0) for part in range(3)] == [False, True, False]


def test_a_partition_that_has_caught_up_neither_waits_nor_holds_others():
    convoy = Convoy()
    convoy.moved(0, 100, now=0, behind=False)
    convoy.moved(1, 200, now=0, behind=True)
    convoy.moved(2, 300, now=0, behind=False)
    assert not any(convoy.must_wait(part, now=0) for part in range(3))


def test_nobody_waits_for_a_stalled_partition():
    convoy = Convoy()
    convoy.moved(0, 100, now=0, behind=True)
    convoy.moved(1, 200, now=0, behind=True)
    assert not convoy.must_wait(1, now=STALLED_SECONDS)


def test_some_partition_may_always_move():
    chance, convoy = random.Random(1), Convoy()
    for _ in range(2000):
        convoy.moved(chance.randrange(4), chance.randrange(5), now=0, behind=chance.random() < 0.9)
        assert not all(convoy.must_wait(part, now=0) for part in range(4))
