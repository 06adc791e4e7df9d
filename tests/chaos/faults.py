"""Each fault strikes a running trial and returns once it has been lifted."""

import shutil
from contextlib import suppress
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from schemas import topics
from tests.chaos import kafka_damage
from tests.chaos.verdict import Loss, recorded_gaps
from tests.chaos.workload import PARTITIONS, poison

_WRITTEN_TABLES = ("ticks", "bars_1m", "bar_revisions", "coverage")


def _end_a_worker(trial, number):
    worker = trial.rng.choice(trial.workers.processes)
    trial.workers.send(worker, number)
    worker.process.wait(120)


def _outage(trial):
    """Ticks keep coming, and now and then a worker dies before the outage is over."""
    trial.release()
    trial.pause(0.5, 2)
    if trial.rng.random() < 0.4:
        _end_a_worker(trial, SIGKILL)
        trial.counts["kills_during_outages"] += 1
        trial.pause(0, 1)


def sigkill(trial):
    _end_a_worker(trial, SIGKILL)


def sigterm(trial):
    _end_a_worker(trial, SIGTERM)


def sigstop(trial):
    worker = trial.rng.choice(trial.workers.processes)
    trial.workers.send(worker, SIGSTOP)
    trial.pause(1, 3)
    trial.workers.send(worker, SIGCONT)


def _kill_and_restart(trial, server):
    trial.stack.kill(server)
    _outage(trial)
    trial.stack.up()


def questdb_killed(trial):
    _kill_and_restart(trial, trial.stack.questdb)
    trial.servers.store.close()


def broker_killed(trial):
    _kill_and_restart(trial, trial.stack.kafka)


def answer_cut(trial):
    """The server has the rows, and the sink cannot know it."""
    proxy = trial.proxy
    proxy.cuts_wanted = proxy.cuts + trial.rng.randint(1, 2)
    trial.release()
    trial.wait(lambda: proxy.cuts >= proxy.cuts_wanted, "a write to cut")


def killed_mid_write(trial):
    """A worker dies with a write on the wire, after time enough for several snapshots."""
    trial.catch_up()
    proxy, held = trial.proxy, trial.proxy.held
    proxy.holding = True
    trial.release(seconds=0)
    trial.wait(lambda: proxy.held > held, "a write to hold")
    with suppress(TimeoutError):  # Only a sink that lies lets the offsets move now.
        trial.catch_up(trial.plan.hold_seconds)
    trial.workers.end(SIGKILL)
    proxy.holding = False


def wal_suspended(trial):
    table, reader = trial.rng.choice(_WRITTEN_TABLES), trial.servers.store.reader

    def suspend():  # The server does not always heed it while it is applying a write.
        reader.query(f"ALTER TABLE {table} SUSPEND WAL")
        return reader.query("SELECT 1 FROM wal_tables() WHERE suspended")

    trial.wait(suspend, f"{table} to be suspended")
    _outage(trial)
    reader.query(f"ALTER TABLE {table} RESUME WAL")


def rescaled(trial):
    """1 → 2 → 3 → 1."""
    trial.workers.end(trial.rng.choice([SIGTERM, SIGKILL]))
    trial.workers.start(len(trial.workers.processes) % 3 + 1)
    trial.catch_up()


def recovery_lost(trial):
    trial.workers.end(SIGKILL)
    shutil.rmtree(trial.servers.settings.recovery_dir("bars"), ignore_errors=True)
    trial.workers.start()


def poison_messages(trial):
    trial.feed.insert(poison(trial.feed.next_tick, trial.rng))


def _fall_behind(trial, number):
    """Leave acknowledged messages unread in every partition; return the gaps known so far."""
    trial.catch_up()
    known = recorded_gaps(trial.servers)
    trial.release(share=0.2, seconds=0.5)
    trial.pause(0, 0.5)
    trial.workers.end(number) if number == SIGKILL else trial.workers.send_all(number)
    trial.release(share=0.2, seconds=0)
    trial.feed.nudge()
    trial.wait(lambda: trial.feed.drained, "the feed", tend=False)
    return known


def _expect_gaps(trial, known, destroyed):
    """Each partition that lost messages must be named in a log and in `ops_events`."""
    trial.release()
    for partition, places in destroyed.items():
        name = f"{topics.TICKS} [{partition}]"

        def new_gaps(name=name):
            return [gap for gap in recorded_gaps(trial.servers) - known if name in gap.reason]

        gap = min(trial.wait(new_gaps, f"a gap in {name}"))
        trial.wait(lambda gap=gap: gap.reason in trial.logs(), f"word of the gap in {name}")
        trial.losses.append(Loss(partition, places, gap))
    trial.catch_up()


def retention_passed(trial):
    known = _fall_behind(trial, SIGKILL)
    partitions = trial.rng.sample(PARTITIONS, trial.rng.randint(1, len(PARTITIONS)))
    ends = {partition: trial.feed.ends[partition] for partition in partitions}
    destroyed = {partition: set(trial.feed.offsets[partition].values()) for partition in ends}
    trial.release(share=trial.rng.choice([0, 0.2]), seconds=0)
    trial.wait(lambda: trial.feed.drained, "the feed", tend=False)
    kafka_damage.expire(trial.servers.settings, topics.TICKS, ends)
    _expect_gaps(trial, known, destroyed)


def topic_recreated(trial, number=None):
    """The flow is either down or frozen, and wakes to a topic that already holds new messages."""
    known = _fall_behind(trial, number or trial.rng.choice([SIGKILL, SIGSTOP]))
    destroyed = {partition: set(held.values()) for partition, held in trial.feed.offsets.items()}
    kafka_damage.recreate(trial.servers.settings, topics.TICKS)
    trial.feed.reconnect()
    trial.release(seconds=0)
    trial.feed.nudge()
    trial.wait(lambda: trial.feed.drained, "the feed", tend=False)
    trial.workers.send_all(SIGCONT)
    _expect_gaps(trial, known, destroyed)


_QUICK = (sigkill, sigterm, sigstop, answer_cut, killed_mid_write, wal_suspended, poison_messages)
EVERY_FAULT = (
    *_QUICK,
    *(questdb_killed, broker_killed, recovery_lost, retention_passed, topic_recreated),
    *[rescaled] * 3,
)


def deal(count, rng):
    """Every fault once if there is room, and the rest from those that cost least."""
    extra = rng.choices([*_QUICK, sigkill, sigkill], k=max(0, count - len(EVERY_FAULT)))
    return rng.sample([*EVERY_FAULT, *extra], count)
