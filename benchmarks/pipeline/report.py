"""Targets, and how figures are printed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console

from benchmarks.pipeline.rig import Cost

T = TypeVar("T")
console = Console(width=110, highlight=False)


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        if self.at_least is not None:
            return self.measured >= self.at_least
        return self.at_most is not None and self.measured <= self.at_most

    @property
    def cells(self) -> list[str]:
        wanted = f"≤ {self.at_most:g}" if self.at_least is None else f"≥ {self.at_least:g}"
        return [self.name, f"{self.measured:.2f}", wanted, "met" if self.met else "MISSED"]


def median_costs(names: Iterable[T], rounds: int, run: Callable[[T], Cost]) -> dict[T, Cost]:
    """Each round runs every contender, so that a slow spell of the machine hits them all."""
    costs: dict[T, list[Cost]] = {name: [] for name in names}
    for number in range(1, rounds + 1):
        for name, found in costs.items():
            found.append(cost := run(name))
            console.print(
                f"  round {number}, {name}: {cost.cpu_seconds:.1f} CPU-s (QuestDB "
                f"{cost.questdb_cpu_seconds:.1f}), {cost.wall_seconds:.1f} s, "
                f"{cost.peak_megabytes:.0f} MB"
            )
    return {name: Cost.median(found) for name, found in costs.items()}
