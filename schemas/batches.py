"""What passes between dataflow steps. A polled batch stays one item from source to sink."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import astuple

from schemas.events import Bar, Book, DeadLetter, Tick
from schemas.tables import ContractMapRow, Coverage, OpsRow


class Polled(Struct, frozen=True):
    """Consecutive messages of one partition. An empty batch says that it has gone quiet."""

    topic: str
    partition: int
    values: list[bytes]
    offsets: Sequence[int]
    appended_ms: list[int]
    behind: bool = False


class Records(Struct):
    """Everything that some input gave rise to, for the sink to store and publish."""

    ticks: list[Tick] = []
    books: list[Book] = []
    bars: list[Bar] = []
    forming: list[Bar] = []
    coverage: list[Coverage] = []
    ops: list[OpsRow] = []
    mappings: list[ContractMapRow] = []
    rebuilds: list[tuple[str, str, int]] = []  # (symbol, source, minute_ns) after a correction.
    dead: list[DeadLetter] = []
    drops: Counter[str] = field(default_factory=Counter)
    behind: bool = False
    quiet: bool = False

    def _lists(self) -> list[list[object]]:
        return [value for value in astuple(self) if isinstance(value, list)]

    def __len__(self) -> int:
        return sum(map(len, self._lists()))

    def extend(self, later: "Records") -> None:
        for mine, theirs in zip(self._lists(), later._lists(), strict=True):
            mine.extend(theirs)
        self.drops.update(later.drops)
        self.behind, self.quiet = later.behind, later.quiet
