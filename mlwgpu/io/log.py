"""What the readers tell the user: a record of all that was left out or changed, and the wording of errors."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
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

    def rename_source(self, start: int, source: str) -> None:
        """Credit the entries from `start` on to `source`."""
        self.dropped[start:] = [replace(entry, source=source) for entry in self.dropped[start:]]

    def count_missing(self, source: str, counts: Mapping[str, int], read_as: str = "missing") -> None:
        self.missing += [Spelling(source, text, int(count), read_as) for text, count in sorted(counts.items())]


def examples(names: Iterable[object], most: int = 5) -> str:
    """A few of `names`, quoted and cut short, for a message."""
    first = [str(name) for name in islice(names, most + 1)]
    shown = [repr(name if len(name) <= 60 else name[:57] + "...") for name in first[:most]]
    return ", ".join(shown + ["..."] * (len(first) > most)) or "none"


@contextmanager
def unreadable_as(source: str, kind: str) -> Iterator[None]:
    """Name the file in whatever a format's library raises about it, since they raise errors of every type."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        if type(error) is ValueError and source.partition("#")[0] in str(error):
            raise
        raise ValueError(f"{source} cannot be read as {kind}: {error or type(error).__name__}") from error
