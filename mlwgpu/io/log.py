"""The record of what reading left out or changed, for the report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice


@dataclass(frozen=True)
class Dropped:
    """Samples or columns of one source that were left out for one reason."""

    kind: str  # "sample" or "column"
    source: str
    reason: str
    names: list[str]


@dataclass(frozen=True)
class Spelling:
    """How often a source used one spelling of a missing value, and what it was read as."""

    source: str
    text: str
    count: int
    read_as: str  # "missing" or "0"


@dataclass
class ReadLog:
    """Everything that reading did besides copying values. `dataclasses.asdict` makes it ready for JSON."""

    dropped: list[Dropped] = field(default_factory=list)
    missing: list[Spelling] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)

    def drop(self, kind: str, source: str, reason: str, names: Iterable[str]) -> None:
        if listed := [str(name) for name in names]:
            self.dropped.append(Dropped(kind, source, reason, listed))

    def count_missing(self, source: str, counts: Mapping[str, int], read_as: str = "missing") -> None:
        self.missing += [Spelling(source, text, int(count), read_as) for text, count in sorted(counts.items())]


def examples(names: Iterable[object], most: int = 5) -> str:
    """A few of `names`, quoted and cut short, for a message."""
    first = [str(name) for name in islice(names, most + 1)]
    shown = [repr(name if len(name) <= 60 else name[:57] + "...") for name in first[:most]]
    return ", ".join(shown + ["..."] * (len(first) > most)) or "none"
