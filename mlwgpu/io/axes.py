"""Which column holds a table's ids, and which way its samples run."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from mlwgpu.io import names
from mlwgpu.io.categories import needed_categories
from mlwgpu.io.ids import rough_keys
from mlwgpu.io.log import examples
from mlwgpu.io.names import find_columns, squash
from mlwgpu.io.numbers import is_number

_JUDGED_NAMES = 30_000
_ENDS_IN_ID = re.compile(r"[\W_](?i:id)$|[a-z]I[Dd]$")


@dataclass(frozen=True)
class Hints:
    """What other files, or a fitted model, say about a table."""

    samples: set[str] = field(default_factory=set)  # from `rough_keys`
    features: Collection[str] = frozenset()
    text_columns: Sequence[str] = ()  # the target and the like, which are neither ids nor features
    one_row_an_id: bool = True  # as in data; a label file may be looked up by a column that repeats
    categories: bool = False  # the target is known and set aside, so other columns of categories can be features


def choose_id_column(header: list[str], rows: list[list[str]], hints: Hints, asked: str | None) -> int | None:
    """The position of the column that names the rows, or None if none does. `rows` may be the first few."""
    if asked and (found := find_columns(header, asked)):
        return header.index(found[0])
    taken = {column for name in hints.text_columns for column in find_columns(header, name)}
    taken |= needed_categories(hints.features, header).keys()
    columns = {
        position: cells
        for position, (name, cells) in enumerate(zip(header, zip(*rows, strict=True), strict=False))
        if name not in taken and name not in hints.features
    }
    headings = {position: squash(header[position]) for position in columns}
    by_name = [position for kind in _id_kinds(headings, columns) for position in columns if headings[position] in kind]
    if 0 in columns and _could_be_ids(columns[0]):
        by_name.append(0)
    by_name += [at for at in columns if headings[at] in names.FEATURE_HEADINGS and _could_be_ids(columns[at])]
    distinct = (at for at, cells in columns.items() if len(set(cells)) == len(cells))
    by_name += [at for at in distinct if _ENDS_IN_ID.search(header[at]) and _could_be_ids(columns[at])]
    # A column of counts would match numbered ids by chance.
    candidates = [*by_name, *(position for position, cells in columns.items() if not any(map(is_number, cells[:20])))]
    matches = {
        position: len(rough_keys(set(columns[position])) & hints.samples) for position in dict.fromkeys(candidates)
    }
    best = max(matches, key=matches.__getitem__, default=None)
    if best is None or not matches[best]:
        return next(iter(by_name), None)
    if hints.one_row_an_id and headings[best] in names.PATIENT_HEADINGS:
        return max([best, *by_name], key=lambda position: len(set(columns[position])))
    return best


def _id_kinds(headings: dict[int, str], columns: dict[int, tuple[str, ...]]) -> list[Collection[str]]:
    """Headings in order of trust. An unnamed first column is R's or pandas' index, which may only count the rows."""
    first = headings.get(0, "?")
    if first in names.FEATURE_HEADINGS or (first in names.INDEX_HEADINGS and not all(map(str.isdigit, columns[0]))):
        return [{first}, names.SAMPLE_HEADINGS, names.PATIENT_HEADINGS]
    indexed = [names.FEATURE_HEADINGS, {first}] if first in names.INDEX_HEADINGS else []
    return [names.SAMPLE_HEADINGS, names.PATIENT_HEADINGS, *indexed]


def _could_be_ids(cells: Sequence[str]) -> bool:
    if 2 * sum(map(is_number, cells)) > len(cells):
        return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
    return len(cells) < 10 or 2 * len(set(cells)) >= len(cells)


def samples_axis(
    source: str, corner: str, rows: Sequence[str], columns: Sequence[str], hints: Hints, asked: str | None = None
) -> str:
    """Whether samples are in "rows" or "columns": by known names, else as asked, else by the look of the names."""
    known_in_rows, known_in_columns = _known(rows, columns, hints), _known(columns, rows, hints)
    fewer, more = sorted([known_in_rows, known_in_columns])
    if more > 2 * fewer and not (fewer and _all_numbered(rows, columns)):
        return "rows" if known_in_rows == more else "columns"
    if asked:
        return asked
    if fewer and (rough_keys(rows) == hints.samples) != (rough_keys(columns) == hints.samples):
        return "rows" if rough_keys(rows) == hints.samples else "columns"
    look = _look_of_samples(rows) - _look_of_samples(columns)
    if abs(look) >= 0.5:
        return "rows" if look > 0 else "columns"
    if squash(corner) in names.FEATURE_HEADINGS:
        return "columns"
    if known_in_rows and squash(corner) not in names.ID_HEADINGS:
        raise ValueError(
            f"In {source}, both the rows ({examples(rows, 3)}) and the columns ({examples(columns, 3)}) could be "
            "the samples. Say which with --samples-in rows or --samples-in columns."
        )
    return "rows"


def _known(samples: Sequence[str], features: Sequence[str], hints: Hints) -> int:
    """How many known names would be in their right place, were these the samples and the features."""
    count = len(rough_keys(samples) & hints.samples) if hints.samples else 0
    wanted = sum(bool(find_columns(features, name)) for name in hints.text_columns)
    return count + wanted + (sum(name in hints.features for name in features) if hints.features else 0)


def _all_numbered(rows: Sequence[str], columns: Sequence[str]) -> bool:
    """Numbered ids match along both sides, and more along the longer, which proves nothing."""
    return all(name.isdigit() for name in (*rows[:50], *columns[-2:]))


def _look_of_samples(axis: Sequence[str]) -> float:
    """From 1 if these look like public sample ids, to -1 if they look like genes or probes."""
    judged = axis[:_JUDGED_NAMES]
    samples = sum(map(bool, map(names.SAMPLE_NAME.match, judged)))
    features = sum(bool(names.FEATURE_NAME.match(name[:60])) for name in judged)
    if not samples and not names.LANDMARK_GENES.isdisjoint(judged):
        return -1.0
    return (samples - features) / max(len(judged), 1)
