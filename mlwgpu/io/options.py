"""What a user can tell the readers."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Settings for what a file cannot say about itself. `dataclasses.asdict` gives plain values that a model can keep.

    Attributes
    ----------
    samples_in : "rows" or "columns"; by default it follows from the format or from known ids.
    id_column : the column that holds the ids, in every file that has a column of this name.
    decimal : "." or ","; by default it follows from the numbers.
    missing : further spellings of a missing value.
    not_missing : spellings of a missing value that are a class in these labels, such as "n/a".
    zero : spellings that mean 0 in these data, such as "NA".
    measure : which of several values a sample to read: a GDC or Firehose column, or an AnnData layer.
    """

    samples_in: str | None = None
    id_column: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    zero: Sequence[str] = ()
    measure: str | None = None

    def __post_init__(self) -> None:
        if self.samples_in not in (None, "rows", "columns"):
            raise ValueError(f"samples_in must be 'rows' or 'columns', not {self.samples_in!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        for name in ("missing", "not_missing", "zero"):
            spellings = getattr(self, name) or ()
            object.__setattr__(self, name, (spellings,) if isinstance(spellings, str) else tuple(spellings))
