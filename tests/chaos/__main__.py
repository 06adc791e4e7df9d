"""`make chaos`: rounds of random faults on servers of its own. It exits 1 on any loss."""

import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tests.chaos.faults import deal
from tests.chaos.machines import own_stack
from tests.chaos.trial import Plan, Trial
from tests.support.data import SHARED_DATA

_FAULTS_A_ROUND = 25
say = partial(print, flush=True)


def _plan(seed, count, days, broken_sink):
    rng = random.Random(seed)
    day, session = rng.choice(days), rng.choice(["day", "night"])
    return Plan(seed, day, session, deal(count, rng), broken_sink=broken_sink)


def _print_totals(title, counts):
    say(title)
    for name, count in counts.items():
        say(f"  {name.replace('_', ' '):<24}{count:>10,}")


def chaos(
    faults: Annotated[int, typer.Option(min=1, help="How many faults to inject.")] = 200,
    seed: Annotated[int, typer.Option(min=0, help="The first round's; the next adds 1.")] = 1,
    broken_sink: Annotated[bool, typer.Option(help="Use a sink that must be caught.")] = False,
    data: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="A folder of Daily_*.zip files.")
    ] = SHARED_DATA / "futures" / "taifex_ticks",
):
    """Inject faults into real servers and flows, and check that nothing is lost."""
    days = sorted(data.resolve().glob("Daily_*.zip"))
    if not days:
        raise typer.BadParameter(f"{data} holds no Daily_*.zip", param_hint="--data")
    folder = Path(tempfile.mkdtemp(prefix="twtick-chaos-"))
    os.chdir(folder)  # Away from the user's `.env`.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # The servers are stopped on the way out.
    began, injected, counts, problems = time.monotonic(), Counter(), Counter(), []
    with own_stack(folder / "stack") as stack:
        while not problems and (left := faults - injected.total()):
            plan = _plan(seed, min(left, _FAULTS_A_ROUND), days, broken_sink)
            say(f"Seed {seed}: {plan.path.name}, {plan.session} session; {left} faults to go")
            trial = Trial(stack, folder / f"seed-{seed}", plan, say).run()
            say("  " + ", ".join(f"{name}={count:,}" for name, count in trial.counts.items()))
            injected += trial.faults
            counts.update(trial.counts)
            problems, seed = trial.problems, seed + 1
    minutes = (time.monotonic() - began) / 60
    _print_totals(
        f"{injected.total()} faults in {minutes:.0f} minutes", dict(injected.most_common())
    )
    _print_totals("The record", counts)
    if problems:
        say("\n".join(["FAILED", *problems, f"The logs and data are in {folder}"]))
        raise typer.Exit(1)
    shutil.rmtree(folder)
    say("Nothing was lost.")


typer.run(chaos)
